#include "inspect/type_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace millrace::inspect {
namespace {

/// A short name for a time or a duration that counts in an `i64`.
struct TypeAlias {
  std::string_view alias;
  std::string_view stored_name;
};

constexpr std::array kTypeAliases{TypeAlias{"timestamp", "time[1/1000s]"},
                                  TypeAlias{"milliseconds", "duration[1/1000s]"}};

class TypeParser {
 public:
  explicit TypeParser(std::string_view text) : text_(text), rest_(text) {}

  detail::StoredCoder parse_all() {
    detail::StoredCoder type = parse_from(take_word());
    if (rest_.find_first_not_of(' ') != std::string_view::npos) refuse("its end");
    return type;
  }

 private:
  /// Parses the type whose name has just been taken.
  detail::StoredCoder parse_from(const std::string& name) {
    const auto* const known = std::ranges::find(kTypeAliases, name, &TypeAlias::alias);
    if (known != kTypeAliases.end()) return {.name = std::string(known->stored_name), .components = {{.name = "i64"}}};

    detail::StoredCoder type{.name = name};
    if (!skip('<')) return type;
    do {
      std::string word = take_word();
      if (skip(':')) {
        type.fields.push_back(word);
        word = take_word();
      }
      type.components.push_back(parse_from(word));
    } while (skip(','));
    if (!type.fields.empty() && type.fields.size() != type.components.size()) refuse("a name for every field or none");
    if (!skip('>')) refuse("a comma or \">\"");
    return type;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool skip(char punctuation) {
    skip_spaces();
    if (!rest_.starts_with(punctuation)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string take_word() {
    skip_spaces();
    const std::string_view word = rest_.substr(0, rest_.find_first_of("<>,: "));
    if (word.empty()) refuse("a name");
    rest_.remove_prefix(word.size());
    return std::string(word);
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    throw std::invalid_argument(fmt::format("cannot read the type \"{}\": expected {} after {} characters", text_,
                                            expected, text_.size() - rest_.size()));
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

std::string describe_type(const detail::StoredCoder& type) {
  const auto* const known = std::ranges::find(kTypeAliases, type.name, &TypeAlias::stored_name);
  if (known != kTypeAliases.end() && type.components.size() == 1 && type.components.front().name == "i64")
    return std::string(known->alias);

  std::string text = type.name;
  for (std::size_t i = 0; i < type.components.size(); ++i) {
    text += i == 0 ? "<" : ", ";
    if (i < type.fields.size()) text += type.fields[i] + ": ";
    text += describe_type(type.components[i]);
  }
  if (!type.components.empty()) text += '>';
  return text;
}

detail::StoredCoder parse_type(std::string_view text) { return TypeParser(text).parse_all(); }

}  // namespace millrace::inspect
