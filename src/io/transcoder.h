#pragma once

#include <iconv.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace millrace::detail {

/// Whether that is a name of UTF-8.
bool names_utf8(const std::string& encoding);

/// Converts text to UTF-8.
class Transcoder {
 public:
  enum class Outcome : std::uint8_t { kDone, kEndsInCharacter, kInvalid };

  /// Throws `std::invalid_argument` for an encoding that iconv does not know.
  explicit Transcoder(const std::string& encoding);

  /// Appends to `text`, and advances `bytes` past what it has converted.
  Outcome convert(std::string_view& bytes, std::string& text);

  /// Appends any letter that was kept back in case an accent followed it, and starts afresh.
  void finish(std::string& text);

 private:
  std::unique_ptr<void, decltype(&iconv_close)> descriptor_;
};

/// Whether a line feed is that one byte, so that lines can be found before they are converted. In UTF-16 it is not.
bool has_plain_line_endings(const std::string& encoding);

}  // namespace millrace::detail
