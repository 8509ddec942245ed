#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "io/transcoder.h"

namespace millrace::detail {

/// Turns a line, as its file has it, into what `TextIO` emits. Lines are converted after they have been found, so that
/// positions in checkpoints stay right when a job is given an encoding.
class LineDecoder {
 public:
  /// An encoding without plain line endings is taken to have been converted with the whole stream.
  explicit LineDecoder(const std::string& encoding);

  /// Whether it does no more than check that a line is UTF-8.
  bool only_checks() const { return !is_raw_ && !transcoder_; }

  /// Returns nothing if the line is not in the encoding. The text lasts until the next call.
  std::optional<std::string_view> decode(std::string_view line);

  /// The error for such a line, whose number is from 1.
  std::runtime_error refusal(const std::string& path, std::int64_t line) const;

 private:
  std::string encoding_;
  bool is_raw_;
  std::optional<Transcoder> transcoder_;
  std::string text_;
};

}  // namespace millrace::detail
