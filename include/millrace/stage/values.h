#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "millrace/coders/element_type.h"
#include "millrace/stage/short_string.h"

namespace millrace::stage {

using detail::ElementType;

/// A vector whose element type is known only at run time.
class Values {
 public:
  explicit Values(const ElementType& type) : type_(&type) {}
  Values(Values&& other) noexcept;
  Values& operator=(Values&& other) noexcept;
  ~Values();

  const ElementType& type() const { return *type_; }
  std::size_t size() const { return size_; }
  std::size_t capacity() const { return capacity_; }
  bool is_refilled() const { return is_refilled_; }

  void* at(std::size_t row) { return data_ + (row * type_->size); }
  const void* at(std::size_t row) const { return data_ + (row * type_->size); }

  template <class T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(data_), size_};
  }

  /// The caller has made sure of the capacity.
  template <class T, class... Args>
  T& emplace(Args&&... args) {
    const std::size_t row = size_;
    T* const slot = reinterpret_cast<T*>(data_) + row;
    if constexpr (std::is_same_v<T, std::string>) {
      put_string(slot, row < spare_end_, std::forward<Args>(args)...);
    } else {
      if (!std::is_trivially_destructible_v<T> && row < spare_end_) [[unlikely]]
        truncate(row);
      ::new (slot) T(std::forward<Args>(args)...);
    }
    size_ = row + 1;
    return *slot;
  }

  /// The same for what `make` returns, which is built in its place. Moving a short string costs as much as copying it.
  template <class T, class Make>
  T& emplace_made(const Make& make) {
    const std::size_t row = size_;
    if (!std::is_trivially_destructible_v<T> && row < spare_end_) [[unlikely]]
      truncate(row);
    T* const made = ::new (reinterpret_cast<T*>(data_) + row) T(make());
    size_ = row + 1;
    return *made;
  }

  /// The same, but `fill` gives the value to a recycled one, or else to a new one.
  template <class T, class Fill>
  T& refill(const Fill& fill) {
    T* const slot = reinterpret_cast<T*>(data_) + size_;
    if (size_ >= spare_end_) {
      ::new (slot) T();
      spare_end_ = size_ + 1;
      is_refilled_ = true;
    }
    fill(*slot);
    ++size_;
    return *slot;
  }

  /// The `count` values after the last: recycled ones, and then new ones from `make`. `adopt` makes some of them count.
  template <class T, class Make>
  std::span<T> spare(std::size_t count, const Make& make) {
    T* const slots = reinterpret_cast<T*>(data_);
    for (spare_end_ = std::max(spare_end_, size_); spare_end_ < size_ + count; ++spare_end_)
      ::new (slots + spare_end_) T(make());
    is_refilled_ = true;
    return {slots + size_, count};
  }
  void adopt(std::size_t count) { size_ += count; }

  void reserve(std::size_t capacity);
  void append_moved(Values& from, std::size_t first, std::size_t count);
  void append_moved(Values& from, std::span<const std::uint32_t> rows);
  void append_copied(const Values& from, std::size_t first, std::size_t count);
  void append_decoded(Decoder& in);
  void truncate(std::size_t size);

  /// Empties it, but lets strings, and values that came from `refill`, keep their buffers to be filled again.
  void recycle();

  /// Everything that the values occupy.
  std::size_t bytes() const { return (capacity_ * type_->size) + type_->heap_size(data_, size_); }

 private:
  template <class Text>
  static void put_string(std::string* slot, bool is_spare, Text&& text) {
    if constexpr (std::is_same_v<std::remove_cvref_t<Text>, std::string_view>) {
      // A spare string with no buffer has nothing to destroy.
      if (text.size() - 1 < kShortStringBytes && (!is_spare || slot->capacity() <= kShortStringBytes)) {
        return construct_short_string(slot, text);
      }
    }
    if (is_spare) {
      *slot = std::forward<Text>(text);
    } else {
      ::new (slot) std::string(std::forward<Text>(text));
    }
  }

  /// Room for `count` more values.
  void* extend(std::size_t count);

  const ElementType* type_;
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  std::size_t spare_end_ = 0;  // The slots from `size_` up to this hold recycled values.
  bool is_refilled_ = false;
};

}  // namespace millrace::stage
