#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace millrace {

/// The bytes are not an encoding of the type that was asked for.
class DecodeError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Appends Beam's primitive encodings to a buffer.
class Encoder {
 public:
  void put_byte(std::uint8_t byte) {
    *room(1) = static_cast<char>(byte);
    ++size_;
  }

  void put_raw(std::string_view bytes) { size_ += bytes.copy(room(bytes.size()), bytes.size()); }

  void put_varint(std::uint64_t value) {
    char* const start = room(10);
    char* at = start;
    for (; value >= 0x80U; value >>= 7U) *at++ = static_cast<char>(value | 0x80U);
    *at++ = static_cast<char>(value);
    size_ += static_cast<std::size_t>(at - start);
  }

  /// Appends the low `width` bytes of `value`, most significant first.
  void put_big_endian(std::uint64_t value, std::size_t width) {
    char* const at = room(sizeof value);
    value <<= 64 - (8 * width);
    for (std::size_t i = 0; i < sizeof value; ++i) at[i] = static_cast<char>(value >> (56 - (8 * i)));
    size_ += width;
  }

  /// Appends a varint length, and then the bytes.
  void put_sized(std::string_view bytes) {
    put_varint(bytes.size());
    put_raw(bytes);
  }

  /// Appends the element count that starts an iterable.
  void put_count(std::size_t count);

  /// Flips every bit of the bytes from `start` on.
  void invert_from(std::size_t start) {
    for (; start < size_; ++start) buffer_[start] = static_cast<char>(~buffer_[start]);
  }

  std::string_view bytes() const { return {buffer_.data(), size_}; }
  std::size_t size() const { return size_; }
  void clear() { size_ = 0; }

 private:
  /// Returns the place where `count` more bytes may be written.
  char* room(std::size_t count) {
    if (size_ + count > buffer_.size()) grow(count);
    return buffer_.data() + size_;
  }

  void grow(std::size_t count);

  // Only its first `size_` bytes are written. Appending to a string would be several times slower.
  std::string buffer_;
  std::size_t size_ = 0;
};

/// Reads what `Encoder` writes, from bytes that must outlive it. Throws `DecodeError` rather than read past them.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  std::string_view get_raw(std::size_t size) {
    if (size > rest_.size()) fail("the bytes end too soon");
    const std::string_view bytes(rest_.data(), size);
    rest_.remove_prefix(size);
    return bytes;
  }

  std::uint8_t get_byte() { return static_cast<std::uint8_t>(get_raw(1).front()); }

  std::uint64_t get_varint() {
    const std::uint8_t first = get_byte();
    return first < 0x80U ? first : get_long_varint(first);
  }

  std::uint64_t get_big_endian(std::size_t width) {
    std::uint64_t value = 0;
    for (const char byte : get_raw(width)) value = (value << 8U) | static_cast<std::uint8_t>(byte);
    return value;
  }

  std::string_view get_sized() { return get_raw(get_varint()); }

  /// Reads a byte that must be 0 or 1.
  bool get_flag();

  /// Calls `read_one` once for each element of an iterable, in its counted or its block form.
  template <class ReadOne>
  void get_each(const ReadOne& read_one) {
    const auto count = static_cast<std::int32_t>(get_big_endian(4));
    if (count < -1) fail("an iterable has a negative count");
    for (std::int32_t i = 0; i < count; ++i) read_one();
    if (count != -1) return;
    while (const std::uint64_t block = get_varint()) {
      if (static_cast<std::int64_t>(block) < 0) fail("an iterable has a block of negative length");
      for (std::uint64_t i = 0; i < block; ++i) read_one();
    }
  }

  std::size_t remaining() const { return rest_.size(); }
  void expect_end() const;

  [[noreturn]] static void fail(const char* cause);

 private:
  std::uint64_t get_long_varint(std::uint8_t first);

  std::string_view rest_;
};

}  // namespace millrace
