#include "connectors/parquet/hybrid_encoder.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "connectors/parquet/hybrid_decoder.h"

namespace millrace::formats {
namespace {

/// Other writers keep a packed run's header to one byte, and so readers may be tuned for that.
constexpr std::size_t kLongestPackedRun = 63 * kPackedGroup;

/// A shorter run saves little, and is slower to read than packed numbers are.
constexpr std::size_t kShortestRepeatedRun = 32;

/// Only the last run may end within a group, since its padding would otherwise count as numbers.
void put_packed_runs(std::span<const std::uint32_t> numbers, unsigned width, Encoder& out) {
  while (!numbers.empty()) {
    const std::span<const std::uint32_t> run = numbers.first(std::min(numbers.size(), kLongestPackedRun));
    const std::size_t groups = (run.size() + kPackedGroup - 1) / kPackedGroup;
    out.put_varint((2 * groups) + 1);
    const std::size_t end = out.size() + (groups * width);
    put_bits(run, width, out);
    while (out.size() < end) out.put_byte(0);
    numbers = numbers.subspan(run.size());
  }
}

}  // namespace

void put_bits(std::span<const std::uint32_t> numbers, unsigned width, Encoder& out) {
  // NOLINTNEXTLINE(*-member-init): only what is written is used.
  std::array<char, (kLongestPackedRun * sizeof(std::uint32_t)) + sizeof(std::uint64_t)> bytes;
  while (!numbers.empty()) {
    const std::span<const std::uint32_t> part = numbers.first(std::min(numbers.size(), kLongestPackedRun));
    char* at = bytes.data();
    std::uint64_t word = 0;
    unsigned bits = 0;
    for (const std::uint32_t number : part) {
      word |= std::uint64_t{number} << bits;
      bits += width;
      std::memcpy(at, &word, sizeof word);
      at += bits / 8;
      word >>= bits & ~7U;
      bits %= 8;
    }
    out.put_raw({bytes.data(), ((part.size() * width) + 7) / 8});
    numbers = numbers.subspan(part.size());
  }
}

void put_hybrid(std::span<const std::uint32_t> numbers, unsigned width, Encoder& out) {
  // The numbers before `next` are to be packed, and fill whole groups.
  for (std::size_t next = 0; next + kShortestRepeatedRun <= numbers.size();) {
    const std::uint32_t number = numbers[next];
    std::size_t end = next;
    // Looking at two more first makes the branch predictable where there are few different numbers.
    if (((numbers[next + kPackedGroup] ^ number) | (numbers[next + kShortestRepeatedRun - 1] ^ number)) == 0) {
      while (end < numbers.size() && numbers[end] == number) ++end;
    }
    if (end - next < kShortestRepeatedRun) {
      next += kPackedGroup;
      continue;
    }
    put_packed_runs(numbers.first(next), width, out);
    out.put_varint(2 * (end - next));
    out.put_raw({reinterpret_cast<const char*>(&number), (width + 7) / 8});
    numbers = numbers.subspan(end);
    next = 0;
  }
  put_packed_runs(numbers, width, out);
}

}  // namespace millrace::formats
