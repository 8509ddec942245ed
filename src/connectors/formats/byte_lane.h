#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Text is searched 16 bytes at a time. Comparing a lane with a byte gives a lane of matches, as in `lane == ','`.
namespace millrace::formats {

inline constexpr std::size_t kLaneBytes = 16;

/// How many bytes must be readable after a text that is searched or parsed in lanes and words.
inline constexpr std::size_t kPaddingBytes = 64;

/// The bytes are signed, so those beyond ASCII are below zero.
using ByteLane = signed char __attribute__((vector_size(kLaneBytes)));

inline ByteLane load_lane(const char* from) {
  ByteLane lane;
  std::memcpy(&lane, from, sizeof(lane));
  return lane;
}

/// Returns a bit for each byte that matched. The first byte's is the lowest.
inline std::uint64_t bits_of(ByteLane matches) {
#ifdef __SSE2__
  // NOLINTNEXTLINE(portability-simd-intrinsics): the other branch serves other processors.
  return static_cast<std::uint32_t>(_mm_movemask_epi8(reinterpret_cast<__m128i>(matches)));
#else
  std::array<std::uint64_t, 2> halves{};
  std::memcpy(halves.data(), &matches, sizeof(matches));
  // The product gathers the high bit of each byte in its top byte.
  const auto gather = [](std::uint64_t half) {
    return ((half & 0x8080'8080'8080'8080U) * 0x0002'0408'1020'4081U) >> 56U;
  };
  return gather(halves[0]) | (gather(halves[1]) << 8U);
#endif
}

}  // namespace millrace::formats
