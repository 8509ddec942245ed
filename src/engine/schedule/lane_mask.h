#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "millrace/base/hash.h"

namespace millrace::engine {

inline constexpr std::size_t kMostLanes = 128;
static_assert(detail::kKeyGroups <= kMostLanes, "each key group must be able to have a lane of its own");

/// A set of a stage's lanes. It is two words, so the scheduler handles all of a stage's lanes in a few instructions.
class LaneMask {
 public:
  LaneMask() = default;
  static LaneMask of(std::size_t lane) {
    LaneMask mask;
    mask.insert(lane);
    return mask;
  }

  /// The lanes from `first` up to `end`.
  static LaneMask range(std::size_t first, std::size_t end) { return below(end).without(below(first)); }

  bool empty() const { return (words_[0] | words_[1]) == 0; }
  bool contains(std::size_t lane) const { return (words_[lane / 64] & bit(lane)) != 0; }
  void insert(std::size_t lane) { words_[lane / 64] |= bit(lane); }
  void erase(std::size_t lane) { words_[lane / 64] &= ~bit(lane); }
  void set(std::size_t lane, bool is_member) {
    erase(lane);
    if (is_member) insert(lane);
  }

  LaneMask operator|(const LaneMask& other) const { return {words_[0] | other.words_[0], words_[1] | other.words_[1]}; }
  LaneMask operator&(const LaneMask& other) const { return {words_[0] & other.words_[0], words_[1] & other.words_[1]}; }
  LaneMask without(const LaneMask& other) const { return {words_[0] & ~other.words_[0], words_[1] & ~other.words_[1]}; }

  /// The first member from `lane` on, going round to the start if need be. The set must not be empty.
  std::size_t next_from(std::size_t lane) const {
    const std::size_t found = first_from(lane);
    return found == kMostLanes ? first_from(0) : found;
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t word = 0; word < words_.size(); ++word) {
      for (std::uint64_t rest = words_[word]; rest != 0; rest &= rest - 1)
        visit((64 * word) + static_cast<std::size_t>(std::countr_zero(rest)));
    }
  }

 private:
  friend class AtomicLaneMask;

  LaneMask(std::uint64_t low, std::uint64_t high) : words_{low, high} {}
  static std::uint64_t bit(std::size_t lane) { return std::uint64_t{1} << (lane % 64); }

  static LaneMask below(std::size_t end) {
    const auto lowest_bits = [](std::size_t count) { return count >= 64 ? UINT64_MAX : bit(count) - 1; };
    return {lowest_bits(end), end > 64 ? lowest_bits(end - 64) : 0};
  }

  std::size_t first_from(std::size_t lane) const {
    for (; lane < kMostLanes; lane = (lane / 64 * 64) + 64) {
      const std::uint64_t rest = words_[lane / 64] >> (lane % 64);
      if (rest != 0) return lane + static_cast<std::size_t>(std::countr_zero(rest));
    }
    return kMostLanes;
  }

  std::array<std::uint64_t, 2> words_{};
};

/// Any thread may read it. Each lane's bit is written under that lane's lock.
class AtomicLaneMask {
 public:
  LaneMask load() const { return {words_[0].load(), words_[1].load()}; }

  void set(std::size_t lane, bool is_member) {
    std::atomic<std::uint64_t>& word = words_[lane / 64];
    const bool was_member = (word.load() & LaneMask::bit(lane)) != 0;
    if (was_member != is_member) word.fetch_xor(LaneMask::bit(lane));
  }

 private:
  std::array<std::atomic<std::uint64_t>, 2> words_{};
};

}  // namespace millrace::engine
