#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Finds JSON objects that are in an array, indented or run together. It follows only strings and brackets, so that one
// worker can cut a file quickly while the others parse.
namespace millrace::formats {

struct JsonRecord {
  enum class State : std::uint8_t {
    kNone,       ///< The text has nothing more than separators.
    kWhole,      ///< It is an object whose brackets match.
    kBroken,     ///< It is anything else, up to where the next object seems to start.
    kUnfinished  ///< The text ends first.
  };

  std::string_view of(std::string_view text) const { return text.substr(begin, end - begin); }

  State state = State::kNone;
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// The first record from `from` on, after any white space, commas and square brackets.
JsonRecord next_json_record(std::string_view text, std::size_t from);

/// Whether a line has several objects, or one and a comma, with nothing else.
bool is_run_of_objects(std::string_view line);

inline bool is_json_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

inline std::string_view without_space(std::string_view text) {
  while (!text.empty() && is_json_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_json_space(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace millrace::formats
