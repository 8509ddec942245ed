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

/// Reads from bytes that must outlive it. Throws `BadValue` rather than read past them.
class BinaryInput {
 public:
  explicit BinaryInput(std::string_view bytes = {}) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  std::size_t remaining() const { return static_cast<std::size_t>(end_ - at_); }
  std::string_view rest() const { return {at_, remaining()}; }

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
    if (remaining() < sizeof(std::uint64_t)) return varint_by_bytes();
    std::uint64_t word = 0;
    std::memcpy(&word, at_, sizeof word);
    if ((word & 0x80U) == 0) {
      ++at_;
      return word & 0x7FU;
    }
    const std::uint64_t last_bytes = ~word & 0x8080'8080'8080'8080U;
    if (last_bytes == 0) return varint_by_bytes();
    // Lengths cannot be predicted, so the groups of seven bits are closed up without a branch: in pairs, then fours.
    at_ += (std::countr_zero(last_bytes) + 1) / 8;
    word &= last_bytes ^ (last_bytes - 1);
    word = (word & 0x007F'007F'007F'007FU) | ((word & 0x7F00'7F00'7F00'7F00U) >> 1U);
    word = (word & 0x0000'3FFF'0000'3FFFU) | ((word & 0x3FFF'0000'3FFF'0000U) >> 2U);
    return (word & 0x0FFF'FFFFU) | ((word & 0x0FFF'FFFF'0000'0000U) >> 4U);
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

  /// Counts one more element of a list or a map. A node of a map costs about 64 bytes beyond its value.
  void add_element_of(const ValueType& container) {
    add(container.element().size + (container.kind == Kind::kMap ? 64 : 0));
  }

 private:
  std::size_t used_ = 0;
};

}  // namespace millrace::formats
