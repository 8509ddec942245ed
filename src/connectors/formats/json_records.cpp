#include "connectors/formats/json_records.h"

#include <algorithm>
#include <string>

#include "base/byte_order_mark.h"

namespace millrace::formats {
namespace {

using State = JsonRecord::State;

std::size_t skip_separators(std::string_view text, std::size_t at) {
  constexpr char kRecordSeparator = '\x1E';  // RFC 7464 puts this before each record.
  while (at < text.size()) {
    const char c = text[at];
    if (is_json_space(c) || c == ',' || c == '[' || c == ']' || c == kRecordSeparator) {
      ++at;
    } else if (text.substr(at).starts_with(detail::kByteOrderMark)) {
      at += detail::kByteOrderMark.size();
    } else {
      break;
    }
  }
  return at;
}

/// Returns where the closing quote is; or a line ending, which no string may have; or the end of the text.
std::size_t find_end_of_string(std::string_view text, std::size_t at) {
  while (at < text.size() && text[at] != '"' && text[at] != '\n' && text[at] != '\r') {
    const bool hides_next = text[at] == '\\' && at + 1 < text.size() && text[at + 1] != '\n';
    at += hides_next ? 2 : 1;
  }
  return at;
}

/// For a broken object, `end` is where that showed. Checking what may follow what makes it show early.
JsonRecord scan_object(std::string_view text, std::size_t begin) {
  std::string open = "{";
  char previous = '{';
  for (std::size_t at = begin + 1; at < text.size(); ++at) {
    const char c = text[at];
    if (is_json_space(c)) continue;
    bool is_in_place = previous != '"' || c == ':' || c == ',';
    if (c == '"') {
      if (previous != '{' && previous != '[' && previous != ',' && previous != ':') return {State::kBroken, begin, at};
      at = find_end_of_string(text, at + 1);
      if (at == text.size()) break;
      is_in_place = text[at] == '"';
    } else if (c == '{' || c == '[') {
      is_in_place = previous == ':' || (open.back() == '[' && (previous == '[' || previous == ','));
      open.push_back(c);
    } else if (c == '}' || c == ']') {
      is_in_place = open.back() == (c == '}' ? '{' : '[');
      open.pop_back();
      if (is_in_place && open.empty()) return {State::kWhole, begin, at + 1};
    }
    if (!is_in_place) return {State::kBroken, begin, at};
    previous = c;
  }
  return {State::kUnfinished, begin, text.size()};
}

/// Returns the key with its quotes. It is empty if there is no object at `brace`, or its first key is not near.
std::string_view first_key(std::string_view text, std::size_t brace) {
  constexpr std::size_t kNear = 100;
  if (text[brace] != '{') return {};
  const std::string_view near = without_space(text.substr(brace + 1, kNear));
  return near.starts_with('"') ? near.substr(0, near.find('"', 1) + 1) : std::string_view();
}

/// Whether a brace is likelier to start the next record than to be part of a broken one that starts with `key`.
bool starts_record(std::string_view text, std::size_t brace, std::string_view key) {
  std::size_t before = brace - 1;
  while (before > 0 && is_json_space(text[before])) --before;
  const char previous = text[before];
  const bool starts_line = text[brace - 1] == '\n' || text[brace - 1] == '\r';
  if (starts_line || previous == '}') return true;
  if (key.empty()) return previous == ',';
  return previous != ':' && previous != '[' && first_key(text, brace) == key;
}

}  // namespace

JsonRecord next_json_record(std::string_view text, std::size_t from) {
  const std::size_t begin = skip_separators(text, from);
  if (begin == text.size()) return {State::kNone, begin, begin};
  const JsonRecord record = text[begin] == '{' ? scan_object(text, begin) : JsonRecord{State::kBroken, begin, begin};
  if (record.state != State::kBroken) return record;

  // A string that was cut off takes in the next record's brace. Going back no further keeps the time linear.
  constexpr std::size_t kLookBack = 8;
  const std::string_view key = first_key(text, begin);
  std::size_t brace = text.find('{', std::max(begin + 1 + kLookBack, record.end) - kLookBack);
  while (brace != std::string_view::npos && !starts_record(text, brace, key)) brace = text.find('{', brace + 1);
  if (brace == std::string_view::npos) return {State::kUnfinished, begin, text.size()};
  return {State::kBroken, begin, brace};
}

bool is_run_of_objects(std::string_view line) {
  if (line.starts_with('[')) return false;
  JsonRecord record = next_json_record(line, 0);
  if (record.state != State::kWhole || record.end - record.begin == line.size()) return false;
  while (record.state == State::kWhole) record = next_json_record(line, record.end);
  return record.state == State::kNone && !line.ends_with(']') && !line.ends_with('[');
}

}  // namespace millrace::formats
