#include "millrace/base/words.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace millrace {
namespace {

constexpr std::size_t kBlock = 64;
constexpr std::size_t kLane = 16;

struct ByteClasses {
  std::uint64_t ascii_letters = 0;
  std::uint64_t non_ascii = 0;

  void add(const ByteClasses& lane, std::size_t offset) {
    ascii_letters |= lane.ascii_letters << offset;
    non_ascii |= lane.non_ascii << offset;
  }
};

ByteClasses classify_lane(const char* bytes) {
#ifdef __SSE2__
  // NOLINTBEGIN(portability-simd-intrinsics): the other branch serves other processors.
  const __m128i lane = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
  const __m128i lower = _mm_or_si128(lane, _mm_set1_epi8(0x20));
  const __m128i letters =
      _mm_and_si128(_mm_cmpgt_epi8(lower, _mm_set1_epi8('a' - 1)), _mm_cmplt_epi8(lower, _mm_set1_epi8('z' + 1)));
  return {static_cast<std::uint64_t>(_mm_movemask_epi8(letters)), static_cast<std::uint64_t>(_mm_movemask_epi8(lane))};
  // NOLINTEND(portability-simd-intrinsics)
#else
  ByteClasses classes;
  for (std::size_t i = 0; i < kLane; ++i) {
    const unsigned byte = static_cast<unsigned char>(bytes[i]);
    classes.add({(byte | 0x20U) - 'a' < 26U, byte >> 7U}, i);
  }
  return classes;
#endif
}

ByteClasses classify(const char* bytes, std::size_t size) {
  if (size < kLane) {
    std::array<char, kLane> padded{};
    std::copy_n(bytes, size, padded.begin());
    return classify_lane(padded.data());
  }
  // Lanes overlap rather than reach past the end.
  ByteClasses classes;
  for (std::size_t lane = 0; lane < kBlock; lane += kLane) {
    const std::size_t offset = std::min(lane, size - kLane);
    classes.add(classify_lane(bytes + offset), offset);
  }
  return classes;
}

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// The length of the character that starts at `offset` if it belongs to a word, or else 0. A mark belongs to what it
/// follows, which may be a digit or an emoji.
std::size_t letter_length(std::string_view text, std::size_t offset, bool follows_letter) {
  constexpr utf8proc_int32_t kNonJoiner = 0x200C;
  constexpr utf8proc_int32_t kJoiner = 0x200D;
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data() + offset),
                                                   static_cast<utf8proc_ssize_t>(text.size() - offset), &code_point);
  if (length <= 0) return 0;
  const utf8proc_category_t category = utf8proc_category(code_point);
  const bool is_letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
  const bool is_mark = (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME) ||
                       code_point == kNonJoiner || code_point == kJoiner;
  return is_letter || (is_mark && follows_letter) ? static_cast<std::size_t>(length) : 0;
}

std::uint64_t low_bits(std::size_t count) { return (std::uint64_t{1} << count) - 1; }

[[gnu::noinline]] std::uint64_t with_non_ascii_letters(std::string_view text, std::size_t offset, ByteClasses classes,
                                                       bool follows_letter) {
  std::uint64_t letters = classes.ascii_letters;
  // A letter may have started in the block before.
  std::size_t start = offset;
  while (start > 0 && offset - start < 3 && is_continuation(text[start])) --start;
  if (start < offset && follows_letter) {
    const std::size_t end = start + letter_length(text, start, true);
    if (end > offset) letters |= low_bits(end - offset);
  }
  for (std::uint64_t bytes = classes.non_ascii; (bytes &= ~letters) != 0; bytes &= bytes - 1) {
    const auto bit = static_cast<std::size_t>(std::countr_zero(bytes));
    const bool is_in_word = bit == 0 ? follows_letter : ((letters >> (bit - 1)) & 1U) != 0;
    letters |= low_bits(letter_length(text, offset + bit, is_in_word)) << bit;
  }
  return letters;
}

}  // namespace

std::uint64_t Words::letter_bits(std::string_view text, std::size_t offset, bool follows_letter) {
  const ByteClasses classes = classify(text.data() + offset, std::min(kBlock, text.size() - offset));
  if (classes.non_ascii == 0) return classes.ascii_letters;
  return with_non_ascii_letters(text, offset, classes, follows_letter);
}

}  // namespace millrace
