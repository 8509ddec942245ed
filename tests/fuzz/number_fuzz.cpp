// Any text is a number or a bad value, and all kinds of field that take it agree on which number it is.
#include <cstdlib>

#include "connectors/formats/numerals.h"
#include "fuzz/target.h"
#include "millrace/coders/decimal.h"

namespace millrace::test {
namespace {

template <class Number>
std::optional<Number> read(std::string_view text, formats::NumberStyle style) {
  Number number{};
  try {
    formats::read_number(text, style, detail::value_type<Number>(), &number);
  } catch (const formats::BadValue&) {
    return std::nullopt;
  }
  return number;
}

template <class Integer>
void check_integer(std::string_view text, formats::NumberStyle style, const std::optional<Decimal>& exact) {
  const std::optional<Integer> whole = read<Integer>(text, style);
  if (whole && exact) require(Decimal(*whole) == *exact);
}

}  // namespace

void fuzz(std::string_view input) {
  const unsigned choice = take_choice(input);
  const formats::NumberStyle style{static_cast<DecimalMark>(choice % 3), (choice & 64U) != 0, (choice & 128U) != 0};
  const std::optional<Decimal> exact = read<Decimal>(input, style);
  check_integer<std::int8_t>(input, style, exact);
  check_integer<std::int64_t>(input, style, exact);
  check_integer<std::uint64_t>(input, style, exact);
  const std::optional<double> near = read<double>(input, style);
  if (read<float>(input, style)) require(near.has_value());
  if (formats::mark_evidence(input).is_ambiguous) require(formats::is_numeral(input));
  if (!exact) return;
  const std::string written = exact->to_string();
  require(Decimal(written) == *exact);
  require(near == std::strtod(written.c_str(), nullptr));
}

}  // namespace millrace::test
