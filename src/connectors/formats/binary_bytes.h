#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "connectors/formats/fields.h"

// Avro and protobuf are both made of varints, little-endian numbers and runs of bytes.
namespace millrace::formats {

static_assert(std::endian::native == std::endian::little);

inline std::uint64_t to_zigzag(std::int64_t number) {
  return (static_cast<std::uint64_t>(number) << 1U) ^ (number < 0 ? ~std::uint64_t{0} : 0);
}
inline std::int64_t from_zigzag(std::uint64_t bits) { return static_cast<std::int64_t>((bits >> 1U) ^ -(bits & 1U)); }

inline void put_varint(std::uint64_t number, std::string& out) {
  for (; number >= 0x80U; number >>= 7U) out.push_back(static_cast<char>(number | 0x80U));
  out.push_back(static_cast<char>(number));
}

inline void put_zigzag(std::int64_t number, std::string& out) { put_varint(to_zigzag(number), out); }

template <class Number>
void put_fixed(Number number, std::string& out) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

struct ShortVarint {
  std::uint64_t bits = 0;
  std::size_t size = 0;  ///< It is 0 if the varint has more than eight bytes.
};

/// Eight bytes must be readable. Sizes cannot be predicted, so this has no branch on them.
[[gnu::always_inline]] inline ShortVarint short_varint_at(const char* at) {
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  const std::uint64_t last_bytes = ~word & 0x8080'8080'8080'8080U;
  if (last_bytes == 0) return {};
  word &= last_bytes ^ (last_bytes - 1);
  // The groups of seven bits are closed up in pairs, then in fours, and then all together.
  word = (word & 0x007F'007F'007F'007FU) | ((word & 0x7F00'7F00'7F00'7F00U) >> 1U);
  word = (word & 0x0000'3FFF'0000'3FFFU) | ((word & 0x3FFF'0000'3FFF'0000U) >> 2U);
  word = (word & 0x0FFF'FFFFU) | ((word & 0x0FFF'FFFF'0000'0000U) >> 4U);
  return {word, (static_cast<std::size_t>(std::countr_zero(last_bytes)) / 8) + 1};
}

/// Reads from bytes that must outlive it. Throws `BadValue` rather than read past them.
class BinaryInput {
 public:
  explicit BinaryInput(std::string_view bytes = {}) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  std::size_t remaining() const { return static_cast<std::size_t>(end_ - at_); }
  std::string_view rest() const { return {at_, remaining()}; }

  // These are for a reader that checks the bounds itself.
  const char* position() const { return at_; }
  const char* end() const { return end_; }
  void move_to(const char* position) { at_ = position; }

  /// Returns the bytes that have been read since `earlier` was copied from this.
  std::string_view read_since(const BinaryInput& earlier) const { return {earlier.at_, at_}; }

  std::string_view take(std::uint64_t size) {
    if (size > remaining()) fail("the data ends in the middle of a value");
    at_ += size;
    return {at_ - size, at_};
  }

  template <class Number>
  Number fixed() {
    Number number{};
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }

  std::uint64_t varint() {
    if (at_ != end_ && static_cast<std::uint8_t>(*at_) < 0x80U) return static_cast<std::uint8_t>(*at_++);
    const ShortVarint varint = remaining() >= sizeof(std::uint64_t) ? short_varint_at(at_) : ShortVarint();
    if (varint.size == 0) return varint_by_bytes();
    at_ += varint.size;
    return varint.bits;
  }

  std::int64_t zigzag() { return from_zigzag(varint()); }

  [[noreturn, gnu::cold, gnu::noinline]] static void fail(const char* cause) { throw BadValue(cause); }

 private:
  [[gnu::noinline]] std::uint64_t varint_by_bytes() {
    std::uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint64_t byte = fixed<std::uint8_t>();
      if (shift == 63 && byte > 1) fail("an integer has more than 64 bits");
      number |= (byte & 0x7FU) << shift;
      if (byte < 0x80U) return number;
    }
  }

  const char* at_;
  const char* end_;
};

/// Counts the memory that one row takes as it is decoded, since a few bytes can stand for many large elements.
class RowMemory {
 public:
  static constexpr std::size_t kMostBytes = std::size_t{256} << 20U;

  void add(std::size_t bytes) {
    used_ += bytes;
    if (used_ > kMostBytes) BinaryInput::fail("its lists and maps would take more than 256 MiB");
  }

  /// What one element of a list or a map takes. A node of a map costs about 64 bytes beyond its value.
  static std::size_t element_bytes(const ValueType& container) {
    return container.element().size + (container.kind == Kind::kMap ? 64 : 0);
  }

 private:
  std::size_t used_ = 0;
};

}  // namespace millrace::formats
