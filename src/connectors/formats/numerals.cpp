#include "connectors/formats/numerals.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/substrings.h"

namespace millrace::formats {
namespace {

template <class Number>
bool parse_whole(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

/// Reads a numeral that is written as programs write it. Returns false for any other.
bool read_plain(std::string_view text, const ValueType& type, void* value) {
  if (type.kind == Kind::kFloat) {
    double number = 0;
    if (!parse_whole(text, number)) return false;
    set_number(type, value, number);
  } else if (type.kind == Kind::kDecimal) {
    return read_decimal(text, value);
  } else if (std::int64_t number = 0; parse_whole(text, number)) {
    set_number(type, value, Wide{number});
  } else if (std::uint64_t large = 0; parse_whole(text, large)) {
    set_number(type, value, Wide{large});
  } else {
    return false;
  }
  return true;
}

/// Rewrites a numeral as programs write it, if it is one with this decimal mark.
std::optional<std::string> to_plain(std::string_view text, DecimalMark mark) {
  // Signs, brackets and a currency may stand on either side of the digits, in any order.
  const auto grammar = [](char decimal, char thousands) {
    return fmt::format(R"(([-+(\s$€£¥]*)(\d*|[1-9]\d{{0,2}}(?:[{1} '’]\d{{2,3}})*[{1} '’]\d{{3}}))"
                       R"((?:[{0}](\d*))?([eE][-+]?\d+)?([-)\s$€£¥]*))",
                       decimal, thousands);
  };
  static const RE2 with_point(grammar('.', ','));
  static const RE2 with_comma(grammar(',', '.'));
  // Accounting formats show zero as a dash beside the currency.
  static const RE2 accounting_zero(R"([$€£¥]\s*-|-\s*[$€£¥])");
  static const RE2 currency_twice("[$€£¥].*[$€£¥]");

  const std::string spaced = absl::StrReplaceAll(text, {{"\u00A0", " "}, {"\u202F", " "}, {"\u2212", "-"}});
  std::string before;
  std::string whole;
  std::string fraction;
  std::string exponent;
  std::string after;
  if (!RE2::FullMatch(spaced, mark == DecimalMark::kComma ? with_comma : with_point, &before, &whole, &fraction,
                      &exponent, &after))
    return std::nullopt;
  std::erase_if(whole, [](char c) { return c < '0' || c > '9'; });
  if (whole.empty() && fraction.empty())
    return RE2::FullMatch(spaced, accounting_zero) ? std::optional<std::string>("0") : std::nullopt;
  const std::string around = before + after;
  const auto count = [&around](char c) { return std::ranges::count(around, c); };
  const auto minuses = count('-') + count('(');
  if (count('(') != count(')') || minuses + count('+') > 1 ||
      (around.size() > 1 && RE2::PartialMatch(around, currency_twice)))
    return std::nullopt;
  fraction.resize(detail::without_trailing(fraction, "0").size());
  return fmt::format("{}0{}{}{}{}", minuses > 0 ? "-" : "", whole, fraction.empty() ? "" : ".", fraction, exponent);
}

std::string choose_reading(std::string_view text, NumberStyle style) {
  if (style.mark != DecimalMark::kUnknown) {
    if (std::optional<std::string> plain = to_plain(text, style.mark)) return *std::move(plain);
  }
  const MarkEvidence evidence = mark_evidence(text);
  DecimalMark mark = evidence.mark;
  if (evidence.is_ambiguous) {
    const bool has_comma = text.find(',') != std::string_view::npos;
    if (has_comma ? !style.trusts_commas : style.doubts_points) {
      throw BadValue::of(text,
                         "is ambiguous: its separator may be a decimal comma or point, or mark thousands. Set "
                         "decimal_mark to point or comma");
    }
    mark = has_comma ? DecimalMark::kComma : DecimalMark::kPoint;
  }
  std::optional<std::string> plain = to_plain(text, mark);
  if (!plain) throw BadValue::of(text, "is not a number");
  if (style.mark == DecimalMark::kUnknown) return *std::move(plain);
  throw BadValue::of(text, fmt::format("has a decimal {}, but the column's decimal_mark is the {}",
                                       FlagText<DecimalMark>::format(mark), FlagText<DecimalMark>::format(style.mark)));
}

/// Whether the text is digits, a point and digits, and the point cannot mark thousands. That spares most numbers of a
/// file's first rows the grammar.
bool has_certain_point(std::string_view text) {
  const auto are_digits = [](std::string_view part) {
    return !part.empty() && std::ranges::all_of(part, [](char c) { return c >= '0' && c <= '9'; });
  };
  if (text.starts_with('-')) text.remove_prefix(1);
  const std::size_t point = text.find('.');
  if (point == std::string_view::npos || !are_digits(text.substr(0, point)) || !are_digits(text.substr(point + 1)))
    return false;
  return text.size() - point - 1 != 3 || point > 3 || text.front() == '0';
}

}  // namespace

MarkEvidence mark_evidence(std::string_view text) {
  if (std::ranges::none_of(text, [](char c) { return c == '.' || c == ','; })) return {};
  if (has_certain_point(text)) return {DecimalMark::kPoint};
  const bool fits_point = to_plain(text, DecimalMark::kPoint).has_value();
  const bool fits_comma = to_plain(text, DecimalMark::kComma).has_value();
  if (fits_point != fits_comma) return {fits_point ? DecimalMark::kPoint : DecimalMark::kComma};
  return {.is_ambiguous = fits_point};
}

bool is_numeral(std::string_view text) {
  if (text.find_first_of("0123456789") == std::string_view::npos) return false;
  return to_plain(text, DecimalMark::kPoint) || to_plain(text, DecimalMark::kComma);
}

void read_number(std::string_view text, NumberStyle style, const ValueType& type, void* value) {
  if (style.trusts_points()) {
    if (read_plain(text, type, value)) return;
  } else if (std::array<char, 32> copy{}; text.size() <= copy.size() && text.find('.') == std::string_view::npos) {
    std::ranges::replace_copy(text, copy.begin(), ',', style.mark == DecimalMark::kComma ? '.' : ',');
    if (read_plain({copy.data(), text.size()}, type, value)) return;
  }
  const std::string plain = choose_reading(text, style);
  if (read_plain(plain, type, value)) return;
  const bool has_exponent = plain.find_first_of("eE") != std::string::npos;
  const bool is_integer = type.kind != Kind::kFloat && type.kind != Kind::kDecimal;
  if (Decimal exact; is_integer && has_exponent && read_decimal(plain, &exact)) {
    if (exact.places() > 0) throw BadValue::of(text, "is not a whole number");
    // Whatever wrote an exponent most likely had the number in a double.
    if (abs(exact) > (std::int64_t{1} << 53)) throw BadValue::of(text, "is too large to be an exact integer");
    return set_number(type, value, exact.to_units(0));
  }
  const bool has_fraction = is_integer && !has_exponent && plain.find('.') != std::string::npos;
  throw BadValue::of(text, has_fraction ? "is not a whole number" : "is outside the field's range");
}

}  // namespace millrace::formats
