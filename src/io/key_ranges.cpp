#include "io/key_ranges.h"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>

#include "millrace/base/byte_size.h"
#include "millrace/stage/record_sorter.h"

namespace millrace::detail {
namespace {

constexpr std::size_t kBytesPerCandidate = 4096;
constexpr std::size_t kMostSampledKeys = 16'384;

/// Keys that are the same for longer than this share a range.
constexpr std::size_t kLongestSampledKey = 256;

void thin(ChooseRanges::Sample& sample) {
  std::erase_if(sample.keys, [&sample](const auto& key) { return key.first > sample.threshold; });
  if (sample.keys.size() <= kMostSampledKeys) return;
  sample.threshold /= 2;
  thin(sample);
}

std::uint64_t prefix_of(std::string_view key) {
  std::uint64_t prefix = 0;
  if (key.size() >= sizeof prefix) {
    std::memcpy(&prefix, key.data(), sizeof prefix);
  } else {
    key.copy(reinterpret_cast<char*>(&prefix), key.size());
  }
  return ::be64toh(prefix);
}

}  // namespace

RangeFinder::RangeFinder(const RangeStarts& starts)
    : starts_(starts), prefixes_(std::bit_ceil(starts.size() + 1), UINT64_MAX) {
  std::ranges::transform(starts, prefixes_.begin(), prefix_of);
}

std::size_t RangeFinder::find(std::string_view key) const {
  const std::uint64_t prefix = prefix_of(key);
  std::size_t lower = 0;
  for (std::size_t step = prefixes_.size() / 2; step != 0; step /= 2)
    lower += step * static_cast<std::size_t>(prefixes_[lower + step - 1] < prefix);
  if (prefixes_[lower] != prefix) return lower;
  const auto rest = starts_.begin() + static_cast<std::ptrdiff_t>(lower);
  return static_cast<std::size_t>(std::upper_bound(rest, starts_.end(), key) - starts_.begin());
}

void ChooseRanges::add_input(Sample& sample, const std::string& block) const {
  for (Decoder rest(std::string_view(block).substr(label_bytes)); rest.remaining() != 0;) {
    const std::size_t before = rest.remaining();
    const std::string_view key = stage::SortRecord::take(rest).key.substr(0, kLongestSampledKey);
    const std::uint64_t start = std::exchange(sample.total_bytes, sample.total_bytes + before - rest.remaining());
    // Small input has all its keys sampled, so that it too is spread over the ranges.
    const bool is_candidate =
        start < kBytesPerCandidate || start / kBytesPerCandidate != sample.total_bytes / kBytesPerCandidate;
    if (!is_candidate) continue;
    const std::uint64_t priority = hash_combine(hash_bytes(key), start);
    if (priority <= sample.threshold) sample.keys.emplace_back(priority, key);
  }
  if (sample.keys.size() > kMostSampledKeys) thin(sample);
}

void ChooseRanges::merge(Sample& sample, Sample&& other) {
  sample.total_bytes += other.total_bytes;
  sample.threshold = std::min(sample.threshold, other.threshold);
  std::ranges::move(std::move(other).keys, std::back_inserter(sample.keys));
  thin(sample);
}

RangeStarts ChooseRanges::extract_output(const Sample& sample) const {
  // Each worker gets several ranges to sort, unless that would make small files. Large input gets more.
  constexpr std::size_t kMostRanges = 1024;
  const std::size_t by_size =
      std::min(sample.total_bytes / MiB(4).bytes, std::max(8 * workers, sample.total_bytes / MiB(64).bytes));
  const std::size_t count = ranges.value_or(std::clamp<std::size_t>(by_size, 1, kMostRanges));

  std::vector<std::string_view> keys;
  keys.reserve(sample.keys.size());
  for (const auto& [priority, key] : sample.keys) keys.emplace_back(key);
  std::ranges::sort(keys);
  RangeStarts starts;
  for (std::size_t range = 1; range < count && !keys.empty(); ++range) {
    const std::string_view start = keys[range * keys.size() / count];
    if (starts.empty() || starts.back() != start) starts.emplace_back(start);
  }
  return starts;
}

}  // namespace millrace::detail
