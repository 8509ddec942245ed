#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace::detail {

/// The keys at which each range but the first begins, in order.
using RangeStarts = std::vector<std::string>;

/// Finds the range of a key. It compares the keys' first eight bytes as numbers, with no branch, and whole keys only if
/// those are the same.
class RangeFinder {
 public:
  /// `starts` must outlive it.
  explicit RangeFinder(const RangeStarts& starts);

  std::size_t find(std::string_view key) const;

 private:
  const RangeStarts& starts_;
  std::vector<std::uint64_t> prefixes_;  // The greatest number ends it, as often as makes its size a power of two.
};

/// A CombineFn of blocks of `stage::SortRecord`. It samples their keys, and cuts the keys into ranges that have about
/// equally many bytes of records.
struct ChooseRanges {
  /// Each key has a random priority, and is kept if that is at most `threshold`.
  struct Sample {
    std::uint64_t total_bytes = 0;
    std::uint64_t threshold = UINT64_MAX;
    std::vector<std::pair<std::uint64_t, std::string>> keys{};
  };

  static Sample create_accumulator() { return {}; }
  void add_input(Sample& sample, const std::string& block) const;
  static void merge(Sample& sample, Sample&& other);
  RangeStarts extract_output(const Sample& sample) const;

  std::size_t label_bytes;            ///< These come before a block's records.
  std::optional<std::size_t> ranges;  ///< Without this, their number goes by the bytes and the workers.
  std::size_t workers;
};

}  // namespace millrace::detail
