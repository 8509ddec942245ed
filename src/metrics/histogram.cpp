#include "metrics/histogram.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace millrace::detail {
namespace {

std::int64_t middle_of_bucket(int bucket) {
  constexpr int kPerDoubling = Histogram::kBucketsPerDoubling;
  constexpr std::uint64_t kLargest = std::numeric_limits<std::int64_t>::max();
  const int dropped_bits = std::max((std::abs(bucket) / kPerDoubling) - 1, 0);
  const std::uint64_t width = std::uint64_t{1} << dropped_bits;
  const std::uint64_t least = static_cast<std::uint64_t>(std::abs(bucket) - (dropped_bits * kPerDoubling)) * width;
  const auto middle = static_cast<std::int64_t>(std::min(least + (width / 2), kLargest));
  return bucket < 0 ? -middle : middle;
}

}  // namespace

void Histogram::add(int bucket, std::int64_t count) {
  if (count == 0) return;
  if (counts_.empty()) first_bucket_ = bucket;
  if (bucket < first_bucket_) {
    counts_.insert(counts_.begin(), static_cast<std::size_t>(first_bucket_ - bucket), 0);
    first_bucket_ = bucket;
  }
  const auto place = static_cast<std::size_t>(bucket - first_bucket_);
  if (place >= counts_.size()) counts_.resize(place + 1);
  counts_[place] += count;
  count_ += count;
}

void Histogram::subtract(const Histogram& earlier) {
  int bucket = earlier.first_bucket_;
  for (const std::int64_t count : earlier.counts_) add(bucket++, -count);
}

std::int64_t Histogram::percentile(double percent) const {
  const double rank = std::max(std::ceil(percent * static_cast<double>(count_) / 100), 1.0);
  std::int64_t seen = 0;
  int bucket = first_bucket_;
  for (const std::int64_t count : counts_) {
    seen += count;
    if (static_cast<double>(seen) >= rank) break;
    ++bucket;
  }
  return middle_of_bucket(bucket);
}

}  // namespace millrace::detail
