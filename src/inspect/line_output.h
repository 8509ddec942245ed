#pragma once

#include <cstddef>
#include <string_view>

#include "inspect/json_writer.h"

namespace millrace::inspect {

/// Writes to standard output. Throws `std::system_error` if that is full or closed.
void print(std::string_view text);

/// Prints JSON Lines, many at a time. A line that is never ended is never printed, so a failure leaves valid output.
class LineOutput {
 public:
  /// The present line goes here.
  JsonWriter& json() { return buffer_; }

  void end_line() {
    constexpr std::size_t kBufferBytes = std::size_t{64} << 10U;
    buffer_.put_raw('\n');
    ended_bytes_ = buffer_.text().size();
    has_lines_ = true;
    if (ended_bytes_ >= kBufferBytes) flush();
  }

  /// Prints the lines that have ended, and drops any other.
  void flush();

  bool has_lines() const { return has_lines_; }

 private:
  JsonWriter buffer_;
  std::size_t ended_bytes_ = 0;
  bool has_lines_ = false;
};

}  // namespace millrace::inspect
