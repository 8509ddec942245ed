#pragma once

#include <cstddef>
#include <functional>

#include "state/run_stack.h"

namespace millrace::state {

/// Runs that are read as one, from the earliest time on. Each record is read once. What is left of a run stays a part
/// of the same allocation, so a checkpoint that has the run need not write the rest again.
class RunSet : public RunStack {
 public:
  /// Gives a record's time, by which the runs must be sorted first.
  using TimeOf = Timestamp (*)(const RecordKey&);

  static Timestamp window_end(const RecordKey& key) { return key.window.end; }

  RunSet(const CompactionPolicy& policy, std::size_t page_bytes, TimeOf time_of = window_end)
      : RunStack(policy, page_bytes), time_of_(time_of) {}

  /// Returns the time of the first record, or `kNoTime` if there is none.
  Timestamp earliest() const { return earliest_; }

  /// `earliest` is the time of the run's first record. An empty run is ignored.
  void add(Extent run, Timestamp earliest);

  /// Lets `read` take records up to the time `latest`, and forgets those that it has advanced past. If the policy
  /// combines records, it must take all those of a key together.
  void consume(Timestamp latest, const std::function<void(RunMerger&)>& read);

 private:
  TimeOf time_of_;
  Timestamp earliest_ = kNoTime;
};

}  // namespace millrace::state
