#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "connectors/formats/fields.h"
#include "connectors/parquet/hybrid_encoder.h"

// On their way into a page, a column's values are numbers of 4 or 8 bytes, a `Wide` for a decimal, a `Flag`, or a
// `std::string_view` for text. A text lies within a packed row, so its length is in the 4 bytes before it, and at least
// `kBytesAfterText` bytes after its start may be read.
namespace millrace::formats {

enum class Flag : std::uint8_t { kFalse, kTrue };

inline constexpr std::size_t kBytesAfterText = 16;

template <class Value>
inline constexpr bool kIsText = std::is_same_v<Value, std::string_view>;

/// Appends values in Parquet's plain encoding.
template <class Value>
void put_plain(std::span<const Value> values, Encoder& out) {
  if constexpr (kIsText<Value>) {
    for (const std::string_view text : values)
      out.put_raw({text.data() - sizeof(std::uint32_t), text.size() + sizeof(std::uint32_t)});
  } else if constexpr (std::is_same_v<Value, Wide>) {
    for (const Wide units : values) {
      out.put_big_endian(static_cast<std::uint64_t>(units >> 64U), sizeof(std::uint64_t));
      out.put_big_endian(static_cast<std::uint64_t>(units), sizeof(std::uint64_t));
    }
  } else if constexpr (std::is_same_v<Value, Flag>) {
    std::vector<std::uint32_t> bits(values.size());
    for (std::size_t index = 0; index < values.size(); ++index) bits[index] = static_cast<std::uint32_t>(values[index]);
    put_bits(bits, 1, out);
  } else {
    out.put_raw({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
  }
}

/// The first 16 bytes of a text as two words, with zeros after its end.
inline std::array<std::uint64_t, 2> first_words(std::string_view text) {
  static constexpr std::string_view kMasks{
      "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0",
      2 * kBytesAfterText};
  std::array<std::uint64_t, 2> words{};
  std::array<std::uint64_t, 2> mask{};
  std::memcpy(words.data(), text.data(), kBytesAfterText);
  std::memcpy(mask.data(), kMasks.data() + kBytesAfterText - std::min(text.size(), kBytesAfterText), kBytesAfterText);
  return {words[0] & mask[0], words[1] & mask[1]};
}

}  // namespace millrace::formats
