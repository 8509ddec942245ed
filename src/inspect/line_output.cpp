#include "inspect/line_output.h"

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

namespace millrace::inspect {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void LineOutput::flush() {
  print(buffer_.text().substr(0, std::exchange(ended_bytes_, 0)));
  buffer_.clear();
}

}  // namespace millrace::inspect
