#pragma once

#include <cstdlib>
#include <string>

namespace millrace::detail {

/// Returns an empty string if the variable is not set.
inline std::string environment_variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the library sets none.
  return value == nullptr ? "" : value;
}

}  // namespace millrace::detail
