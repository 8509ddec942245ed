#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "millrace/coders/compare.h"

namespace millrace::detail {

/// Returns the width of a `QuantileSketch` that has this error. Throws `std::invalid_argument`.
std::size_t quantile_width_for(double rank_error);

/// Returns its argument. Throws `std::invalid_argument` unless there are some, and each is from 0 to 1.
std::vector<double> checked_fractions(std::vector<double> fractions);

/// How many more values a sketch can take, and if none, which level it should compact.
struct SketchRoom {
  std::size_t values = 0;
  std::size_t full_level = 0;
};

SketchRoom find_sketch_room(std::size_t total, std::span<const std::size_t> upper_sizes, std::size_t width);

/// Summarises values for their quantiles, by the method of Karnin, Lang and Liberty (KLL). A value at level h stands
/// for 2^h inputs. When the sketch is full, one level is compacted: it is sorted, and either its odd or its even values
/// move up, at the toss of a coin. The top level has room for `width` values, and each below for two thirds of the one
/// above.
template <class T>
class QuantileSketch {
 public:
  void add(const T& value, std::size_t width, auto& less) {
    if (room_ == 0) make_room(width, less);
    values_.push_back(value);
    --room_;
    ++count_;
  }

  void merge(QuantileSketch&& other, std::size_t width, auto& less) {
    if (other.upper_sizes_.empty()) {
      for (const T& value : other.values_) add(value, width, less);
      return;
    }
    upper_sizes_.resize(std::max(upper_sizes_.size(), other.upper_sizes_.size()));
    for (std::size_t level = 0; level <= other.upper_sizes_.size(); ++level) {
      const auto [first, last] = other.level_of(level);
      const auto added = values_.insert(level_of(level).second, std::move_iterator(first), std::move_iterator(last));
      if (level == 0) continue;
      std::inplace_merge(level_of(level).first, added, added + (last - first), std::ref(less));
      upper_sizes_[level - 1] += static_cast<std::size_t>(last - first);
    }
    if (other.extremes_) note_extremes(other.extremes_->first, other.extremes_->second, less);
    count_ += other.count_;
    make_room(width, less);
    values_.shrink_to_fit();
  }

  /// For each fraction, returns the least value that has that share of the inputs at or below it. Without any inputs it
  /// returns nothing.
  std::vector<T> quantiles(std::span<const double> fractions, auto& less) {
    if (values_.empty()) return {};
    std::vector<std::pair<const T*, std::uint64_t>> ranked;
    for (std::size_t level = 0; level <= upper_sizes_.size(); ++level) {
      for (auto [at, last] = level_of(level); at != last; ++at) ranked.emplace_back(&*at, std::uint64_t{1} << level);
    }
    if (extremes_) ranked.insert(ranked.end(), {{&extremes_->first, 0}, {&extremes_->second, 0}});
    std::sort(ranked.begin(), ranked.end(),
              [&less](const auto& a, const auto& b) { return std::invoke(less, *a.first, *b.first); });
    for (std::size_t index = 1; index < ranked.size(); ++index) ranked[index].second += ranked[index - 1].second;

    std::vector<T> found;
    found.reserve(fractions.size());
    for (const double fraction : fractions) {
      // The fraction 1 goes on to the last value, which may have no weight of its own.
      const auto is_below = [&](const auto& entry) {
        return fraction == 1 || static_cast<double>(entry.second) / static_cast<double>(count_) < fraction;
      };
      found.push_back(*std::partition_point(ranked.begin(), ranked.end() - 1, is_below)->first);
    }
    return found;
  }

 private:
  using Iterator = typename std::vector<T>::iterator;

  std::pair<Iterator, Iterator> level_of(std::size_t level) {
    const std::span<const std::size_t> above = std::span(upper_sizes_).subspan(level);
    const auto first = values_.begin() + static_cast<std::ptrdiff_t>(std::reduce(above.begin(), above.end()));
    return {first, level == 0 ? values_.end() : first + static_cast<std::ptrdiff_t>(upper_sizes_[level - 1])};
  }

  void make_room(std::size_t width, auto& less) {
    SketchRoom room;
    while ((room = find_sketch_room(values_.size(), upper_sizes_, width)).values == 0) compact(room.full_level, less);
    room_ = room.values;
  }

  void compact(std::size_t level, auto& less) {
    if (level == upper_sizes_.size()) upper_sizes_.push_back(0);
    const auto [first, last] = level_of(level);
    if (level == 0) {
      std::sort(first, last, std::ref(less));
      note_extremes(*first, *(last - 1), less);
    }
    // The coin comes from the data, so that the same input gives the same result, and unlike sketches toss unlike
    // coins.
    const std::ptrdiff_t pairs = (last - first) / 2;
    const std::uint64_t coin = hash_combine(hash_combine(count_, level), detail::hash_value(first[pairs]));
    const auto offset = static_cast<std::ptrdiff_t>(coin % 2);
    for (std::ptrdiff_t pair = 1 - offset; pair < pairs; ++pair) first[pair] = std::move(first[(2 * pair) + offset]);
    std::inplace_merge(level_of(level + 1).first, first, first + pairs, std::ref(less));
    // A last value that has no partner stays at its level.
    values_.erase(first + pairs, first + (2 * pairs));
    upper_sizes_[level] += static_cast<std::size_t>(pairs);
    if (level > 0) upper_sizes_[level - 1] %= 2;
  }

  void note_extremes(const T& least, const T& greatest, auto& less) {
    if (!extremes_) extremes_.emplace(least, greatest);
    if (std::invoke(less, least, std::as_const(extremes_->first))) extremes_->first = least;
    if (std::invoke(less, std::as_const(extremes_->second), greatest)) extremes_->second = greatest;
  }

  std::vector<T> values_;                    ///< The top level comes first. All but level 0 are sorted.
  std::vector<std::size_t> upper_sizes_;     ///< These are the sizes of level 1, level 2 and so on.
  std::optional<std::pair<T, T>> extremes_;  ///< These are the least and greatest of the values that have left level 0.
  std::uint64_t count_ = 0;
  std::size_t room_ = 0;  ///< It is not stored, since it is found again whenever it is 0.
  MILLRACE_FIELDS(values_, upper_sizes_, extremes_, count_)
};

}  // namespace millrace::detail
