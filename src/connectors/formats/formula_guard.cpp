#include "connectors/formats/formula_guard.h"

#include <re2/re2.h>

#include <algorithm>

namespace millrace::formats {
namespace {

/// Spreadsheets for East Asia also take the full-width signs.
constexpr std::string_view kFullWidthStart = "\xEF\xBC";

bool may_start_formula(std::string_view text) {
  if (text.empty()) return false;
  const char first = text.front();
  return first == '=' || first == '+' || first == '-' || first == '@' || static_cast<unsigned char>(first) <= ' ' ||
         text.starts_with(kFullWidthStart);
}

}  // namespace

bool needs_formula_guard(std::string_view text) {
  if (!may_start_formula(text)) return false;
  static const RE2 formula(
      R"((?s)^[\x00- ]*(?:[=＝].|[-+@＋－＠](?:)"
      // A function's name and its bracket. Prose has a space before a bracket, and then no argument in it.
      R"(.*\pL[\pL\pN_.]*(?:\(|\s+\((?:\s*\)|[^)]*["\d(])))"
      // Another program, as in cmd|'/c calc'!A0, or a cell of another sheet or file.
      R"(|.*\|.*!|.*\S![$\pL])"
      // Text or a comparison that is computed.
      R"(|[-+(\s]*".*"\s*[&=])"
      // Cells, as in +A1, and sums, as in -2+3. Hyphens and slashes alone make a telephone number.
      R"(|[-+(\s]*\$?[A-Z]{1,3}\$?\d+(?:$|[)\s]*[-+*/^&:=<>]))"
      R"(|[-+(\s]*[\d.][-\d.()/%\s]*[+*^&=<>][-+(\s]*[\d.$A-Z"])"
      R"()))");
  return RE2::PartialMatch(text, formula);
}

bool has_formula_guard(std::string_view text) {
  if (!text.starts_with('\'')) return false;
  const std::string_view guarded = text.substr(std::min(text.find_first_not_of("' "), text.size()));
  return may_start_formula(guarded);
}

}  // namespace millrace::formats
