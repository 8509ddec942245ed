#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// These functions decide which key group owns a key. They are the same in every process and on every machine, and
// golden tests pin them, because stored state is found by them.
namespace millrace::detail {

inline constexpr unsigned kKeyGroupBits = 7;
inline constexpr std::size_t kKeyGroups = std::size_t{1} << kKeyGroupBits;

/// The top bits choose the key group, which leaves the low ones to hash tables within a group.
constexpr std::size_t key_group_of(std::uint64_t hash) { return hash >> (64U - kKeyGroupBits); }

/// The SplitMix64 step: a bijection in which every input bit reaches every output bit.
constexpr std::uint64_t hash_integer(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15U;
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9U;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111ebU;
  return value ^ (value >> 31U);
}

/// Adds one part to a hash. The result depends on the order of the parts.
constexpr std::uint64_t hash_combine(std::uint64_t so_far, std::uint64_t part) {
  return hash_integer((so_far * 31) + part);
}

/// Computes the 64-bit XXH3 hash, with no seed.
std::uint64_t hash_bytes(std::string_view bytes);

}  // namespace millrace::detail
