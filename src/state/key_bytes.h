#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <utility>

#include "millrace/coders/heap_size.h"

namespace millrace::state {

/// An encoded key. It is half the size of a string, and moving it or comparing two short ones takes no call.
class KeyBytes {
 public:
  KeyBytes() = default;

  explicit KeyBytes(std::string_view bytes) {
    if (bytes.size() < kLong) {
      std::ranges::copy(bytes, bytes_.begin());
      bytes_.back() = static_cast<char>(bytes.size());
    } else {
      const auto* const held = new std::string(bytes);
      std::memcpy(bytes_.data(), static_cast<const void*>(&held), sizeof(void*));
      bytes_.back() = kLong;
    }
  }

  KeyBytes(KeyBytes&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}

  KeyBytes& operator=(KeyBytes&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }

  ~KeyBytes() {
    if (is_long()) delete held();
  }

  KeyBytes copy() const {
    if (is_long()) return KeyBytes(view());
    KeyBytes other;
    other.bytes_ = bytes_;
    return other;
  }

  std::string_view view() const {
    return is_long() ? *held() : std::string_view(bytes_.data(), static_cast<std::size_t>(bytes_.back()));
  }

  std::size_t heap_bytes() const {
    return is_long() ? detail::block_size(sizeof(std::string)) + detail::heap_size(*held()) : 0;
  }

  friend bool operator==(const KeyBytes& a, const KeyBytes& b) {
    return std::memcmp(a.bytes_.data(), b.bytes_.data(), kLong) == 0 ||
           (a.is_long() && b.is_long() && *a.held() == *b.held());
  }

 private:
  static constexpr std::size_t kLong = 16;

  bool is_long() const { return bytes_.back() == kLong; }

  const std::string* held() const {
    const std::string* pointer = nullptr;
    std::memcpy(static_cast<void*>(&pointer), bytes_.data(), sizeof(void*));
    return pointer;
  }

  // This holds a short key, zeros and its size; or a pointer, zeros, and `kLong`.
  alignas(void*) std::array<char, kLong> bytes_{};
};

}  // namespace millrace::state
