#include "options/flag_name.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace millrace::detail {
namespace {

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower;
  for (const char c : text) lower += is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string canonical_name(std::string_view name) {
  std::string canonical = lower_case(name);
  std::erase_if(canonical, [](char c) { return c == '_' || c == '-'; });
  return canonical;
}

std::string environment_variable_of(std::string_view name) {
  std::string variable = "MILLRACE_";
  char previous = 0;
  for (const char c : name) {
    if (is_upper(c) && is_lower(previous)) variable += '_';
    variable += is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c;
    previous = c;
  }
  std::ranges::replace(variable, '-', '_');
  return variable;
}

std::size_t slips_between(std::string_view typed, std::string_view name) {
  return edit_distance(canonical_name(typed), canonical_name(name));
}

}  // namespace millrace::detail
