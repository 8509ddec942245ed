#include <fmt/format.h>

#include <stdexcept>

#include "base/digits.h"
#include "millrace/coders/print.h"
#include "millrace/io/file_write.h"

namespace millrace::detail {
namespace {

constexpr std::size_t kLongestName = 255;
constexpr std::size_t kLongestFolder = 800;  // An object's key may have 1,024 bytes.

void check_length(std::size_t name_bytes, const std::string& folder) {
  if (name_bytes <= kLongestName && folder.size() <= kLongestFolder) return;
  throw std::invalid_argument(fmt::format("the folder {} is too long: a name may have {} bytes, and all of them {}",
                                          printed(folder), kLongestName, kLongestFolder));
}

/// As Hive does. Bytes beyond ASCII too, since an object's key must be UTF-8.
void append_escaped(std::string_view text, std::string& folder) {
  const auto is_plain = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '_' ||
           c == '.' || c == '~';
  };
  constexpr std::string_view kHexDigits = "0123456789ABCDEF";
  for (const char c : text) {
    if (is_plain(c)) {
      folder.push_back(c);
    } else {
      const auto byte = static_cast<unsigned char>(c);
      folder.append({'%', kHexDigits[byte / 16U], kHexDigits[byte % 16U]});
    }
  }
}

}  // namespace

void append_folder(std::string_view path, std::string& folder) {
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  for (std::size_t start = 0, end = 0; start <= path.size(); start = end + 1) {
    end = std::min(path.find('/', start), path.size());
    const std::string_view name = path.substr(start, end - start);
    const auto is_odd = [](unsigned char c) { return c < ' ' || c == '\\'; };
    if (name.empty() || name.starts_with('.') || std::ranges::any_of(name, is_odd)) {
      throw std::invalid_argument(
          fmt::format("the destination {} is not a path within the output folder: none of its names may be empty, "
                      "start with a dot, or have a backslash or a control character. partitioned_by takes any text",
                      printed(std::string(path))));
    }
    folder.append(name).push_back('/');
    check_length(name.size(), folder);
  }
}

void append_partition(std::string_view name, std::optional<std::string_view> value, std::string& folder) {
  if (name.empty() || name.starts_with('.'))
    throw std::invalid_argument("a partition's name cannot be empty, or start with a dot");
  const std::size_t start = folder.size();
  append_escaped(name, folder);
  folder.push_back('=');
  // Readers take these two for null, unless they are spelt with an escape.
  constexpr std::string_view kNull = "__HIVE_DEFAULT_PARTITION__";
  if (value == kNull || value == "NULL") {
    folder += fmt::format("%{:02X}", value->front());
    value->remove_prefix(1);
  }
  append_escaped(value.value_or(kNull), folder);
  check_length(folder.size() - start, folder);
  folder.push_back('/');
}

std::string format_day(std::chrono::sys_days day) {
  const std::chrono::year_month_day date(day);
  if (const int year = static_cast<int>(date.year()); year < 0 || year > 9999)
    return fmt::format("{:04}-{:02}-{:02}", year, static_cast<unsigned>(date.month()),
                       static_cast<unsigned>(date.day()));
  std::string text = "0000-00-00";
  put_date(date, text.data());
  return text;
}

}  // namespace millrace::detail
