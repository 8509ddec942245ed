#include "millrace/transforms/distinct_sketch.h"

#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <string>
#include <utility>

namespace millrace::detail {
namespace {

/// The list gives way to the registers when it is half their size.
std::size_t longest_hash_list(unsigned precision) { return (std::size_t{1} << precision) / 16; }

/// Returns the term of the estimator that stands for the registers which are still empty, given their share. It is
/// x + the sum of x^(2^k) * 2^(k-1) for k from 1.
double weight_of_empty_registers(double share) {
  double sum = share;
  double previous = -1;
  for (double factor = 1; sum != previous;
       factor *= 2) {  // NOLINT(bugprone-float-loop-counter): it ends by converging.
    previous = sum;
    share *= share;
    sum += share * factor;
  }
  return sum;
}

}  // namespace

void DistinctSketch::add_to_list(std::uint64_t hash, unsigned precision) {
  // This is `std::lower_bound` without its branches, which random hashes would mispredict.
  std::size_t place = 0;
  for (std::size_t left = hashes_.size(); left > 0; left /= 2)
    place += static_cast<std::size_t>(hashes_[place + (left / 2)] < hash) * (left - (left / 2));
  if (place < hashes_.size() && hashes_[place] == hash) return;
  if (hashes_.size() < longest_hash_list(precision)) {
    hashes_.insert(hashes_.begin() + static_cast<std::ptrdiff_t>(place), hash);
    return;
  }
  switch_to_registers(precision);
  add_to_registers(hash);
}

void DistinctSketch::switch_to_registers(unsigned precision) {
  registers_.edit().assign(std::size_t{1} << precision, 0);
  for (const std::uint64_t hash : std::exchange(hashes_, {})) add_to_registers(hash);
}

void DistinctSketch::merge(const DistinctSketch& other, unsigned precision) {
  for (const std::uint64_t hash : other.hashes_) add(hash, precision);
  if (other.registers_.empty()) return;
  if (registers_.empty()) switch_to_registers(other.register_bits());
  if (register_bits() > other.register_bits()) {
    const DistinctSketch finer = std::exchange(*this, other);
    merge_registers(finer);
  } else {
    merge_registers(other);
  }
}

void DistinctSketch::merge_registers(const DistinctSketch& finer) {
  const std::string_view theirs = finer.registers_.text();
  const std::span<char> ours(registers_.edit());
  if (theirs.size() == ours.size()) {
    for (std::size_t index = 0; index < ours.size(); ++index) ours[index] = std::max(ours[index], theirs[index]);
    return;
  }
  // Each register is added as a hash that would have set it.
  const unsigned rest_bits = 64 - finer.register_bits();
  for (std::uint64_t index = 0; index < theirs.size(); ++index) {
    const auto rank = static_cast<unsigned char>(theirs[index]);
    if (rank != 0) add_to_registers((index << rest_bits) | ((std::uint64_t{1} << rest_bits) >> rank));
  }
}

/// This is Ertl's improved estimator, which needs no switch to linear counting and no table of biases. Its term for
/// registers that have overflowed is left out, since that matters only as the count nears 2^64.
std::int64_t DistinctSketch::estimate() const {
  if (registers_.empty()) return std::ssize(hashes_);
  std::array<std::uint32_t, 64> with_rank{};
  for (const char rank : registers_.text()) ++with_rank.at(static_cast<unsigned char>(rank));

  const auto count = static_cast<double>(registers_.size());
  double sum = 0;
  for (std::size_t rank = with_rank.size() - 1; rank > 0; --rank) sum = (sum + with_rank[rank]) / 2;
  sum += count * weight_of_empty_registers(with_rank[0] / count);
  // The second factor is Flajolet's correction for a finite number of registers.
  const double alpha = 1 / (2 * std::numbers::ln2) / (1 + (1.079 / count));
  return std::llround(alpha * count * count / sum);
}

}  // namespace millrace::detail
