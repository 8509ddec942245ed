#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "connectors/parquet/plain_values.h"
#include "millrace/coders/compare.h"

namespace millrace::formats {

/// Numbers the different values of a column chunk, in the order in which they first come.
///
/// It is an open hash table of keys. A key holds all of a number or a short text, so most look-ups touch nothing else.
/// Floating-point numbers go by their bits, which keeps the two zeros apart and a NaN equal to itself.
template <class Value>
class ValueDictionary {
 public:
  std::size_t size() const { return size_; }

  /// The values, as a dictionary page holds them.
  std::string_view plain() const { return plain_.bytes(); }

  void find_or_add(std::span<const Value> values, std::span<std::uint32_t> indexes) {
    if (slots_.empty()) grow();
    // A large table is not in the processor's cache, so the slots of several values are fetched together.
    std::array<Key, 64> keys{};
    for (std::size_t first = 0; first < values.size(); first += keys.size()) {
      const std::span<const Value> some = values.subspan(first, std::min(keys.size(), values.size() - first));
      for (std::size_t at = 0; at < some.size(); ++at) {
        keys[at] = key_of(some[at]);
        __builtin_prefetch(&slots_[home_of(keys[at])]);
      }
      for (std::size_t at = 0; at < some.size(); ++at) {
        const Slot& slot = slots_[find(keys[at], some[at])];
        indexes[first + at] = slot.index != kEmpty ? slot.index : add(keys[at], some[at]);
      }
    }
  }

  std::size_t memory() const { return (slots_.size() * sizeof(Slot)) + plain_.size(); }

  /// Frees the table. Nothing can be looked up afterwards.
  void close() { slots_ = std::vector<Slot>(); }

 private:
  using Key = std::array<std::uint64_t, (sizeof(Value) > sizeof(std::uint64_t) ? 2 : 1)>;
  static constexpr std::uint32_t kEmpty = ~0U;

  struct Slot {
    Key key{};
    std::uint32_t index = kEmpty;
    std::uint32_t text_offset = 0;  ///< Where a text's bytes are in `plain_`.
  };

  static bool is_long(const Value& value) {
    if constexpr (kIsText<Value>) return value.size() >= sizeof(Key);
    else return false;
  }

  /// The last byte of a text's key is its length, or all ones if the key has only the text's hash and length.
  static Key key_of(const Value& value) {
    Key key{};
    if constexpr (kIsText<Value>) {
      if (is_long(value)) return {detail::hash_bytes(value), value.size() | (std::uint64_t{0xFF} << 56U)};
      key = first_words(value);
      key[1] |= std::uint64_t{value.size()} << 56U;
    } else {
      std::memcpy(key.data(), &value, sizeof value);
    }
    return key;
  }

  std::size_t home_of(const Key& key) const {
    std::uint64_t hash = 0;
    for (const std::uint64_t word : key) hash = (hash ^ word ^ ((hash ^ word) >> 32U)) * 0x9E37'79B9'7F4A'7C15U;
    return hash >> shift_;
  }

  bool holds(const Slot& slot, const Key& key, const Value& value) const {
    if (((slot.key.front() ^ key.front()) | (slot.key.back() ^ key.back())) != 0) return false;
    if constexpr (kIsText<Value>) return !is_long(value) || plain().substr(slot.text_offset, value.size()) == value;
    else return true;
  }

  /// Returns the value's slot, or the empty one where it belongs.
  std::size_t find(const Key& key, const Value& value) const {
    std::size_t at = home_of(key);
    while (!holds(slots_[at], key, value) && slots_[at].index != kEmpty) at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  [[gnu::noinline]] std::uint32_t add(const Key& key, const Value& value) {
    // A small table is kept emptier, since each collision is a mispredicted branch.
    constexpr std::size_t kSmallTable = 8192;
    if (size_ * (slots_.size() < kSmallTable ? 8 : 2) >= slots_.size()) grow();
    const auto index = static_cast<std::uint32_t>(size_++);
    slots_[find(key, value)] = {key, index, static_cast<std::uint32_t>(plain_.size() + sizeof(std::uint32_t))};
    put_plain(std::span(&value, 1), plain_);
    return index;
  }

  void grow() {
    constexpr std::size_t kFirstSize = 256;
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::max(kFirstSize, 2 * slots_.size())));
    shift_ = static_cast<unsigned>(64 - std::countr_zero(slots_.size()));
    for (const Slot& slot : old) {
      if (slot.index == kEmpty) continue;
      std::size_t at = home_of(slot.key);
      while (slots_[at].index != kEmpty) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = slot;
    }
  }

  std::vector<Slot> slots_;  // Their count is a power of two.
  unsigned shift_ = 0;       // It leaves as many of a hash's high bits as pick a slot.
  std::size_t size_ = 0;
  Encoder plain_;
};

}  // namespace millrace::formats
