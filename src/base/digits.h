#pragma once

#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>

// Decimal digits, eight at a time. A word holds them as they lie in memory, so the first is in its lowest byte. Nothing
// here branches on how many there are, since a processor cannot predict that.
namespace millrace::detail {

static_assert(std::endian::native == std::endian::little);

/// The character 0 in every byte. An exclusive or with it turns digits into their values, and back.
inline constexpr std::uint64_t kZeroDigits = 0x3030'3030'3030'3030;

inline std::uint64_t load_word(const char* from) {
  std::uint64_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return word;
}

/// Sets the high bit of each byte that is above 9, and clears all other bits.
inline std::uint64_t bytes_above_nine(std::uint64_t values) {
  return (((values & 0x7F7F'7F7F'7F7F'7F7FU) + 0x7676'7676'7676'7676U) | values) & 0x8080'8080'8080'8080U;
}

/// The number that has these values for its digits. Neighbours are joined into pairs, then fours, then all eight.
inline std::uint64_t join_digits(std::uint64_t values) {
  const std::uint64_t pairs = ((values * 10) + (values >> 8U)) & 0x00FF'00FF'00FF'00FFU;
  const std::uint64_t fours = ((pairs * 100) + (pairs >> 16U)) & 0x0000'FFFF'0000'FFFFU;
  return ((fours * 10'000) + (fours >> 32U)) & 0xFFFF'FFFFU;
}

/// The inverse, for a number below 100,000,000. Each product and shift divides all parts at once, by 100 and by 10.
inline std::uint64_t split_digits(std::uint64_t number) {
  const std::uint64_t fours = (number / 10'000) | ((number % 10'000) << 32U);
  const std::uint64_t hundreds = ((fours * 10'486) >> 20U) & 0x0000'007F'0000'007FU;
  const std::uint64_t pairs = hundreds | ((fours - (hundreds * 100)) << 16U);
  const std::uint64_t tens = ((pairs * 103) >> 10U) & 0x000F'000F'000F'000FU;
  return tens | ((pairs - (tens * 10)) << 8U);
}

/// Writes the last `Count` of the number's eight digits, with any leading zeros, and returns their end.
template <std::size_t Count>
char* put_digits(std::uint64_t number, char* to) {
  const std::uint64_t word = (split_digits(number) ^ kZeroDigits) >> (8 * (8 - Count));
  std::memcpy(to, &word, Count);
  return to + Count;
}

/// Writes a date of the years 0 to 9999 as 2026-01-31, and returns its end.
inline char* put_date(std::chrono::year_month_day date, char* to) {
  const auto year = static_cast<unsigned>(static_cast<int>(date.year()));
  put_digits<8>((year * 10'000) + (static_cast<unsigned>(date.month()) * 100) + static_cast<unsigned>(date.day()), to);
  std::memcpy(to + 8, to + 6, 2);
  std::memmove(to + 5, to + 4, 2);
  to[4] = '-';
  to[7] = '-';
  return to + 10;
}

}  // namespace millrace::detail
