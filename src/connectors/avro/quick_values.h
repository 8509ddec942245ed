#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "connectors/avro/input.h"
#include "connectors/formats/assign_text.h"
#include "connectors/formats/byte_lane.h"

// Most values go into a field of their own type, and are short. This reads those with few calls
// and few checks of bounds. It gives exactly what the general plan would, and leaves every other value, and every
// fault, to that.
namespace millrace::avro {

enum class QuickForm : std::uint8_t { kNone, kLong, kInt, kIntAsLong, kDouble, kFloat, kBoolean, kString, kSymbol };

/// How one place in a schema is read quickly, if it can be.
struct QuickValue {
  static QuickValue plan(const Node& node, const Field& field, const ValueType& type);

  QuickForm form = QuickForm::kNone;

  // If the value is in a union with null, a byte comes first, which is one of these. Otherwise both are -1.
  std::int16_t present_byte = -1;
  std::int16_t null_byte = -1;

  const ValueType* optional = nullptr;  ///< It is the field's type, if that is an optional.
  const Node* node = nullptr;           ///< It is the value's own type, within any union.
};

/// A value is read quickly only if this many bytes are left, which spares most other checks of bounds.
inline constexpr std::ptrdiff_t kQuickBytes = 2 + formats::kLaneBytes;

/// Whether the lane's first bytes are UTF-8 in characters of one or two bytes, as those of most alphabets are.
inline bool is_simple_utf8(formats::ByteLane lane, std::size_t size) {
  const std::uint64_t within = (std::uint64_t{1} << size) - 1;
  // As signed bytes, those from 0x80 to 0xBF are below -64, and those from 0xC2 to 0xDF are from -62 to -33.
  const std::uint64_t seconds = formats::bits_of(lane < -64) & within;
  const std::uint64_t firsts = formats::bits_of((lane >= -62) & (lane <= -33)) & within;
  const std::uint64_t beyond_ascii = formats::bits_of(lane < 0) & within;
  return ((beyond_ascii ^ (firsts | seconds)) | (seconds ^ (firsts << 1U))) == 0;
}

/// Reads a number into a field that is laid out as `Held`. Returns null if it is too long, or has more bits than it
/// may.
template <class Held>
[[gnu::always_inline]] inline const char* read_quick_integer(const char* at, std::uint64_t most_bits, void* value) {
  const formats::ShortVarint varint = formats::short_varint_at(at);
  if (varint.size == 0 || varint.bits > most_bits) return nullptr;
  const auto number = static_cast<Held>(formats::from_zigzag(varint.bits));
  std::memcpy(value, &number, sizeof number);
  return at + varint.size;
}

/// Reads a string that is too long for one lane, if it is ASCII and its length takes one byte.
[[gnu::noinline]] const char* read_longer_ascii(const char* at, const char* end, void* value);

[[gnu::always_inline]] inline const char* read_quick_form(const QuickValue& quick, const char* at, const char* end,
                                                          void* value) {
  const auto first = static_cast<std::uint8_t>(*at);
  switch (quick.form) {
    case QuickForm::kLong:
      return read_quick_integer<std::int64_t>(at, UINT64_MAX, value);
    case QuickForm::kInt:
      return read_quick_integer<std::int32_t>(at, UINT32_MAX, value);
    case QuickForm::kIntAsLong:
      return read_quick_integer<std::int64_t>(at, UINT32_MAX, value);
    case QuickForm::kDouble:
      std::memcpy(value, at, sizeof(double));
      return at + sizeof(double);
    case QuickForm::kFloat:
      std::memcpy(value, at, sizeof(float));
      return at + sizeof(float);
    case QuickForm::kBoolean:
      formats::as<bool>(value) = first != 0;
      return first <= 1 ? at + 1 : nullptr;
    case QuickForm::kString: {
      // These are the encodings of the lengths from 0 to 15.
      const std::size_t size = first >> 1U;
      if ((first & ~0x1EU) != 0) return read_longer_ascii(at, end, value);
      if (!is_simple_utf8(formats::load_lane(at + 1), size)) return nullptr;
      formats::assign_text(formats::as<std::string>(value), {at + 1, size}, at + 1 + formats::kLaneBytes);
      return at + 1 + size;
    }
    case QuickForm::kSymbol: {
      const std::size_t index = first >> 1U;
      if ((first & 0x81U) != 0 || index >= quick.node->symbols.size()) return nullptr;
      const std::string& symbol = quick.node->symbols[index];
      if (symbol.size() > formats::kShortTextBytes) return nullptr;
      formats::assign_text(formats::as<std::string>(value), symbol, symbol.data() + symbol.capacity());
      return at + 1;
    }
    case QuickForm::kNone:
      break;
  }
  return nullptr;
}

/// Returns where an optional's value is to be put. A string that is already there has a buffer to use again.
inline void* value_to_fill(const ValueType& optional, bool is_scalar, void* value) {
  const void* const present = is_scalar ? optional.value_or_null(value) : nullptr;
  return present != nullptr ? const_cast<void*>(present) : optional.emplace(value);
}

/// Returns where the value ends, or null if it is for the general plan, which must then set the field.
[[gnu::always_inline]] inline const char* read_quickly(const QuickValue& quick, const char* at, const char* end,
                                                       void* value) {
  if (end - at < kQuickBytes) return nullptr;
  if (quick.present_byte >= 0) {
    const auto branch = static_cast<std::uint8_t>(*at++);
    if (branch == quick.null_byte && quick.optional != nullptr) {
      quick.optional->clear(value);
      return at;
    }
    if (branch != quick.present_byte) return nullptr;
  }
  if (quick.optional != nullptr) value = value_to_fill(*quick.optional, true, value);
  return read_quick_form(quick, at, end, value);
}

}  // namespace millrace::avro
