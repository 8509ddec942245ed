#include "connectors/parquet/hybrid_decoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace millrace::formats {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Numbers are packed in groups of eight, so a group has as many bytes as a number has bits.
constexpr std::size_t kPackedGroup = 8;

/// It reads up to a word beyond the last group. With the width known, each number is one load, shift and mask.
template <std::size_t Width>
void unpack_groups(const char* bytes, std::size_t groups, std::uint32_t* numbers) {
  for (; groups > 0; --groups, bytes += Width, numbers += kPackedGroup) {
#pragma GCC unroll 8
    for (std::size_t index = 0; index < kPackedGroup; ++index) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes + (index * Width / 8), sizeof word);
      numbers[index] = static_cast<std::uint32_t>((word >> (index * Width % 8)) & ((std::uint64_t{1} << Width) - 1));
    }
  }
}

constexpr auto kUnpackByWidth = []<std::size_t... Widths>(std::index_sequence<Widths...>) {
  return std::array{&unpack_groups<Widths>...};
}(std::make_index_sequence<HybridDecoder::kWidest + 1>());

}  // namespace

HybridDecoder::HybridDecoder(std::string_view bytes, unsigned width) : in_(bytes), width_(width) {
  if (width > kWidest) Decoder::fail("a packed number is too wide");
}

void HybridDecoder::read(std::span<std::uint32_t> numbers) {
  while (!numbers.empty()) {
    if (next_ == length_) start_run();
    const std::span<std::uint32_t> part = numbers.first(std::min(numbers.size(), length_ - next_));
    if (packed_.empty()) {
      std::ranges::fill(part, repeated_);
    } else {
      unpack(part);
    }
    next_ += part.size();
    numbers = numbers.subspan(part.size());
  }
}

bool HybridDecoder::skip_repeats_of(std::uint32_t number, std::size_t count) {
  if (next_ == length_) start_run();
  if (!packed_.empty() || repeated_ != number || length_ - next_ < count) return false;
  next_ += count;
  return true;
}

void HybridDecoder::start_run() {
  const std::uint64_t header = in_.get_varint();
  if (!std::in_range<std::uint32_t>(header)) Decoder::fail("a run is too long");
  const std::size_t count = header / 2;
  next_ = 0;
  repeated_ = 0;
  packed_ = {};
  if (header % 2 == 0) {
    length_ = count;
    const std::string_view number = in_.get_raw((width_ + 7) / 8);
    std::ranges::copy(number, reinterpret_cast<char*>(&repeated_));
  } else if (width_ == 0) {
    length_ = count * kPackedGroup;
  } else {
    // Some writers leave the padding out of their last group.
    const std::size_t rest = in_.remaining();
    const std::string_view run = in_.get_raw(std::min(count * width_, rest));
    packed_ = {run.data(), rest};
    length_ = run.size() * 8 / width_;
  }
  if (length_ == 0) Decoder::fail("a run is empty");
}

void HybridDecoder::unpack(std::span<std::uint32_t> numbers) const {
  std::size_t done = 0;
  for (; done < numbers.size() && (next_ + done) % kPackedGroup != 0; ++done) numbers[done] = unpack_one(next_ + done);

  const std::size_t start = (next_ + done) / kPackedGroup * width_;
  if (start + sizeof(std::uint64_t) < packed_.size()) {
    const std::size_t safe_bytes = packed_.size() - start - sizeof(std::uint64_t);
    std::size_t groups = (numbers.size() - done) / kPackedGroup;
    if (groups * width_ > safe_bytes) groups = safe_bytes / width_;
    kUnpackByWidth[width_](packed_.data() + start, groups, numbers.data() + done);
    done += groups * kPackedGroup;
  }

  for (; done < numbers.size(); ++done) numbers[done] = unpack_one(next_ + done);
}

std::uint32_t HybridDecoder::unpack_one(std::size_t index) const {
  const std::size_t bit = index * width_;
  const std::string_view bytes = packed_.substr(bit / 8);
  std::uint64_t word = 0;
  if (bytes.size() >= sizeof word) {
    std::memcpy(&word, bytes.data(), sizeof word);
  } else {
    std::memcpy(&word, bytes.data(), bytes.size());
  }
  return static_cast<std::uint32_t>((word >> (bit % 8)) & ((std::uint64_t{1} << width_) - 1));
}

}  // namespace millrace::formats
