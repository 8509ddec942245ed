#pragma once

#include <string>
#include <string_view>

#include "millrace/fs/file_system.h"

// Readers of text give UTF-8. A file in another encoding is read by naming that as iconv does, such as "windows-1252",
// "UTF-16" or "Shift_JIS". Nothing is detected.
namespace millrace {

/// The default encoding of text. Any other is named as iconv does, such as "windows-1252".
inline constexpr const char* kUtf8 = "UTF-8";

/// Given in place of an encoding, this makes `TextIO` give each line's bytes as they are, whether or not they are text.
inline constexpr const char* kRawBytes = "raw";

/// Throws `std::invalid_argument` unless text can be converted from that encoding.
void check_encoding(const std::string& encoding);

/// Whether the text is valid UTF-8.
bool is_utf8(std::string_view text);

/// Returns the advice for a user whose file is not UTF-8. `setting` names the option that takes an encoding.
std::string not_utf8_advice(std::string_view setting);

/// Whether offsets into the file's text are offsets into the file, so that reading can start at any of them. This
/// reads its first bytes. A file that cannot be read gives false, and so is left for its one reader to report.
bool can_enter_anywhere(const FileInfo& file, const std::string& encoding);

}  // namespace millrace
