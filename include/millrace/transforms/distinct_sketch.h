#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "millrace/base/bytes.h"
#include "millrace/coders/fields.h"

namespace millrace::detail {

/// Estimates how many distinct hashes it has been given, by HyperLogLog. While they are few it keeps them all, and is
/// exact. Then it has 2^precision registers. A hash's top bits choose a register, which keeps the longest run of zeros
/// that has followed them. Its contents depend only on the set of hashes, and not on their order or on merges.
///
/// A job may resume with another precision, so registers keep the one that they were made with, and merge at the lower.
class DistinctSketch {
 public:
  /// Returns the least precision that has this relative standard error. Throws `std::invalid_argument`.
  static unsigned precision_for(double standard_error);

  void add(std::uint64_t hash, unsigned precision) {
    if (registers_.empty()) {
      add_to_list(hash, precision);
    } else {
      add_to_registers(hash);
    }
  }

  void merge(const DistinctSketch& other, unsigned precision);
  std::int64_t estimate() const;

 private:
  unsigned register_bits() const { return static_cast<unsigned>(std::countr_zero(registers_.size())); }

  void add_to_registers(std::uint64_t hash) {
    const unsigned bits = register_bits();
    // The bit that is set ends the run where the hash does.
    const auto rank = static_cast<char>(std::countl_zero((hash << bits) | (std::uint64_t{1} << (bits - 1))) + 1);
    char& longest = registers_.edit()[hash >> (64 - bits)];
    longest = std::max(longest, rank);
  }

  void add_to_list(std::uint64_t hash, unsigned precision);
  void switch_to_registers(unsigned precision);
  void merge_registers(const DistinctSketch& finer);

  // At most one of these has anything in it.
  std::vector<std::uint64_t> hashes_;  ///< They are sorted.
  Bytes registers_;                    ///< Each is 0, or one more than the length of its run.
  MILLRACE_FIELDS(hashes_, registers_)
};

}  // namespace millrace::detail
