#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/schedule/idlers.h"
#include "engine/schedule/queue.h"
#include "millrace/stage/host.h"

namespace millrace::engine {

/// A source's restrictions between their turns. Each holds the watermark. Used under the scheduler's lock.
class ParkedRestrictions {
 public:
  /// `since` is the `Signal::moment` at which the call that left it began.
  void add(QueuedBatch parcel, const stage::Resumption& resumption, std::uint64_t since,
           const std::shared_ptr<Idlers>& idlers);

  /// For one that has had its last turn in this run.
  void retire(QueuedBatch parcel) { retired_.push_back(std::move(parcel)); }

  /// One that is ready; or any, if `at_once`. Otherwise lowers `deadline` to when one will be. The one furthest behind
  /// in event time comes first, since what the others read ahead of it can only pile up as state.
  std::optional<QueuedBatch> take(bool at_once, SteadyTime now, std::optional<SteadyTime>& deadline,
                                  const std::function<bool(Origin)>& is_held_back);

  /// Retired ones count unless the job is draining.
  Timestamp hold(bool draining) const;

  void store_all(SpillWriter& file, std::vector<Extent>& into);

 private:
  class Bell;

  struct Waiting {
    QueuedBatch parcel;
    SteadyTime ready_at;
    std::shared_ptr<Bell> bell;
  };

  std::deque<Waiting> waiting_;
  std::deque<QueuedBatch> retired_;
};

}  // namespace millrace::engine
