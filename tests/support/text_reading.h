#pragma once

#include <string>

#include "support/pipelines.h"

namespace millrace::test {

/// The lines, sorted.
inline Strings read(const TextIO::Read& source) {
  Pipeline p;
  return run_sorted(p, p | source);
}

inline std::string read_failure(const TextIO::Read& source) {
  return message_of<PipelineError>([&] { read(source); });
}

}  // namespace millrace::test
