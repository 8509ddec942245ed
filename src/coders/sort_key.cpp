#include "millrace/coders/sort_key.h"

namespace millrace::detail {

// A zero byte is followed by 255, and the text ends with two zeros, which sort before anything that could follow.
void append_text_to_sort_key(std::string_view text, Encoder& key) {
  for (std::size_t zero = text.find('\0'); zero != std::string_view::npos; zero = text.find('\0')) {
    key.put_raw(text.substr(0, zero + 1));
    key.put_byte(UINT8_MAX);
    text.remove_prefix(zero + 1);
  }
  key.put_raw(text);
  key.put_big_endian(0, 2);
}

// The sign comes first, then the place of the leading digit, and then the digits with zeros added to make up the most.
void append_decimal_to_sort_key(const Decimal& number, Encoder& key) {
  constexpr Decimal::Units kTenToThe19 = 10'000'000'000'000'000'000U;
  constexpr Decimal::Units kLeastWithAllDigits = kTenToThe19 * (kTenToThe19 / 10);
  const Decimal::Units signed_units = number.to_units(number.places());
  key.put_byte(signed_units < 0 ? 0 : (signed_units == 0 ? 1 : 2));
  if (signed_units == 0) return;

  Decimal::Units units = signed_units < 0 ? -signed_units : signed_units;
  int leading_place = (2 * Decimal::kMaxDigits) - number.places();
  for (; units < kLeastWithAllDigits; --leading_place) units *= 10;
  const std::size_t start = key.size();
  key.put_byte(static_cast<std::uint8_t>(leading_place));
  key.put_big_endian(static_cast<std::uint64_t>(units >> 64U), 8);
  key.put_big_endian(static_cast<std::uint64_t>(units), 8);
  if (signed_units < 0) key.invert_from(start);
}

}  // namespace millrace::detail
