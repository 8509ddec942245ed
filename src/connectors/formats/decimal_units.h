#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "connectors/formats/fields.h"

// Avro and Beam both store a decimal's units as Java does: big-endian, in two's complement.
namespace millrace::formats {

/// Throws `BadValue` if the bytes are no number, or one that is too large.
inline Wide units_in(std::string_view bytes) {
  if (bytes.empty()) throw BadValue("a decimal has no bytes");
  constexpr Wide kLargestBeforeShift = Wide{1} << 119U;
  Wide units = static_cast<std::int8_t>(bytes.front());  // NOLINT(bugprone-signed-char-misuse): it has the sign.
  for (const char byte : bytes.substr(1)) {
    if (units >= kLargestBeforeShift || units < -kLargestBeforeShift) throw BadValue("it has more than 38 digits");
    units = (units * 256) + static_cast<std::uint8_t>(byte);
  }
  return units;
}

/// Returns the fewest bytes that hold the units.
inline std::size_t size_of_units(Wide units) {
  std::size_t size = 1;
  for (; units < INT8_MIN || units > INT8_MAX; units >>= 8U) ++size;
  return size;
}

/// Appends the units as exactly `size` bytes.
inline void append_units(Wide units, std::size_t size, std::string& out) {
  for (; size > 0; --size) out.push_back(static_cast<char>(units >> std::min<std::size_t>(8 * (size - 1), 127)));
}

}  // namespace millrace::formats
