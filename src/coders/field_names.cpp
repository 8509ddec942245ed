#include "millrace/coders/field_names.h"

#include <algorithm>
#include <cctype>

#include "base/substrings.h"

namespace millrace::detail {
namespace {

bool is_in_identifier(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || byte == '_' || byte == '$' || byte >= 0x80U;
}

/// Removes trailing underscores, so that a struct may become a class, unless they are what tells two fields apart.
std::vector<std::string> without_trailing_underscores(const std::vector<std::string>& names) {
  std::vector<std::string> bare;
  for (const std::string& name : names) {
    std::string each(without_trailing(name, "_"));
    if (std::ranges::find(bare, each) != bare.end()) return names;
    bare.push_back(std::move(each));
  }
  return bare;
}

}  // namespace

std::vector<std::string> names_in_addresses(std::initializer_list<std::string_view> spellings) {
  std::vector<std::string> names;
  for (const std::string_view spelling : spellings) {
    const auto last = std::find_if(spelling.rbegin(), spelling.rend(), is_in_identifier);
    const auto before = std::find_if_not(last, spelling.rend(), is_in_identifier);
    names.emplace_back(before.base(), last.base());
  }
  return without_trailing_underscores(names);
}

std::vector<std::string> names_in_list(std::string_view list) {
  if (list.empty()) return {};
  std::vector<std::string> names(1);
  int depth = 0;  // A comma within brackets, as in `Base<A, B>::field`, separates nothing.
  for (const char letter : list) {
    if (letter == '<' || letter == '(') ++depth;
    if ((letter == '>' && !names.back().ends_with('-')) || letter == ')') --depth;
    if (letter == ',' && depth == 0) {
      names.emplace_back();
    } else if (letter != ' ') {
      names.back() += letter;
    }
  }
  for (std::string& name : names) {
    constexpr std::string_view kThis = "this->";
    if (name.starts_with(kThis)) name.erase(0, kThis.size());
  }
  return without_trailing_underscores(names);
}

}  // namespace millrace::detail
