#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace millrace::detail {

/// Counts a distribution's values in buckets, for its percentiles. Each value from -31 to 31 has a bucket of its own,
/// and beyond that each doubling has sixteen. So the middle of a bucket is within a 32nd of any value in it.
class Histogram {
 public:
  static constexpr int kBucketsPerDoubling = 16;

  /// Buckets are numbered in the order of their values, from -960 to 959.
  static int bucket_of(std::int64_t value) {
    const auto bits = static_cast<std::uint64_t>(value);
    const std::uint64_t magnitude = value < 0 ? 0 - bits : bits;
    const int dropped_bits = static_cast<int>(std::bit_width(magnitude | 31U)) - 5;
    const int bucket = (dropped_bits * kBucketsPerDoubling) + static_cast<int>(magnitude >> dropped_bits);
    return value < 0 ? -bucket : bucket;
  }

  void add(int bucket, std::int64_t count);

  /// Leaves only the values that have come since it was `earlier`.
  void subtract(const Histogram& earlier);

  std::int64_t count() const { return count_; }

  /// Estimates the least value that `percent` of the values do not exceed. There must be some.
  std::int64_t percentile(double percent) const;

 private:
  int first_bucket_ = 0;
  std::vector<std::int64_t> counts_;
  std::int64_t count_ = 0;
};

/// The histograms of a job's distributions, by step, namespace and name.
using Histograms = std::map<std::tuple<std::string, std::string, std::string>, Histogram>;

}  // namespace millrace::detail
