// How large each sketch must be for the error that is asked of it.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "millrace/transforms/distinct_sketch.h"
#include "millrace/transforms/frequency_sketch.h"
#include "millrace/transforms/quantile_sketch.h"

namespace millrace::detail {
namespace {

void require_between(std::string_view name, double value, double least, double most) {
  // NaN fails both comparisons.
  if (value >= least && value <= most) return;
  throw std::invalid_argument(fmt::format("{} must be from {} to {}, not {}", name, least, most, value));
}

}  // namespace

unsigned DistinctSketch::precision_for(double standard_error) {
  require_between("a distinct count's standard_error", standard_error, 0.001, 0.1);
  const double registers = std::pow(1.04 / standard_error, 2);
  return static_cast<unsigned>(std::ceil(std::log2(registers)));
}

std::size_t quantile_width_for(double rank_error) {
  require_between("a quantile's rank_error", rank_error, 0.0001, 0.1);
  // The factor is found by experiment, and the tests check it.
  return static_cast<std::size_t>(std::ceil(3 / rank_error));
}

std::vector<double> checked_fractions(std::vector<double> fractions) {
  if (fractions.empty()) throw std::invalid_argument("name at least one quantile, such as 0.5 for the median");
  for (const double fraction : fractions) require_between("a quantile", fraction, 0, 1);
  return fractions;
}

/// A level may outgrow its own capacity while the sketch as a whole has room, which puts compactions off.
SketchRoom find_sketch_room(std::size_t total, std::span<const std::size_t> upper_sizes, std::size_t width) {
  constexpr std::size_t kLeastCapacity = 8;
  SketchRoom room;
  std::size_t total_capacity = 0;
  std::size_t size_of_level_0 = total;
  std::size_t capacity = width;
  for (std::size_t level = upper_sizes.size(); level > 0; --level) {
    if (upper_sizes[level - 1] >= capacity) room.full_level = level;
    size_of_level_0 -= upper_sizes[level - 1];
    total_capacity += capacity;
    capacity = std::max(((2 * capacity) + 1) / 3, kLeastCapacity);
  }
  if (size_of_level_0 >= capacity) room.full_level = 0;
  total_capacity += capacity;
  room.values = total_capacity - std::min(total, total_capacity);
  return room;
}

std::size_t frequency_width_for(std::size_t count, double count_error) {
  require_between("the number of frequent items", static_cast<double>(count), 1, 1'000'000);
  require_between("a frequent item's count_error", count_error, 0.000'001, 0.1);
  return std::max(count, static_cast<std::size_t>(std::ceil(1 / count_error)));
}

}  // namespace millrace::detail
