#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "millrace/base/mutex.h"
#include "transforms/join_table.h"

namespace millrace::detail {

/// What all workers share of one bounded join: a copy of each side, for as long as that is small.
///
/// Once one side is complete and its copy is whole, the other side's rows are joined to the copy as they come, and need
/// not be exchanged or stored. The copied side goes to the grouping as well, where it meets the rows that came before
/// it was complete. So each row is joined in exactly one of the two places, and a checkpoint needs nothing of the copy.
///
/// The sides are numbered 0 and 1. Thread-safe.
class JoinBroadcast {
 public:
  explicit JoinBroadcast(std::array<std::shared_ptr<const stage::JoinTagger>, 2> sides) : taggers_(std::move(sides)) {}

  const stage::JoinTagger& tagger(std::size_t side) const { return *taggers_[side]; }

  /// Adds to the side's copy, or gives that up if it would take more than `most_bytes`.
  void copy(std::size_t side, const stage::Values& pairs, std::size_t most_bytes);

  /// The table of a side that is complete, for `rows` more rows of the other. It is null if the copy was given up, or
  /// if too few rows have asked for it so far to pay for building it.
  std::shared_ptr<const JoinTable> table_of(std::size_t side, std::size_t rows);

  /// Frees the side's copy and its table.
  void give_up(std::size_t side);

 private:
  struct Copy {
    std::vector<stage::Values> batches{};
    std::size_t rows = 0;
    std::size_t bytes = 0;
    std::size_t rows_that_asked = 0;
    std::shared_ptr<const JoinTable> table{};
  };

  std::array<std::shared_ptr<const stage::JoinTagger>, 2> taggers_;
  std::array<std::atomic<bool>, 2> is_given_up_{};
  Mutex mutex_;
  std::array<Copy, 2> copies_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::detail
