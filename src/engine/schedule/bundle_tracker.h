#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/schedule/progress_tracker.h"
#include "engine/schedule/stage_set.h"
#include "engine/schedule/task.h"
#include "engine/schedule/worker_parking.h"

namespace millrace::engine {

/// Knows which bundles each worker must end, and which steps it must tear down. No other worker can do that for it,
/// since a user's function is called from one thread only.
class BundleTracker {
 public:
  BundleTracker(const Plan& plan, std::size_t workers);

  void finish(std::size_t worker, const Outcome& outcome);

  /// Once a stage has had all its input, tells the workers that have run it, and wakes them.
  void close_if_done(StageId id, const StageProgress& stage, WorkerParking& parking, Wakeups& wakeups);

  std::optional<StageId> stage_to_close(std::size_t worker) const { return workers_[worker].to_close.first(); }
  std::optional<StageId> any_open_bundle(std::size_t worker) const { return workers_[worker].open.first(); }

  /// In a stream: a bundle that the worker must end before it runs a task of the stage `next`. That task might take
  /// any time, and an open bundle of another stage would hold that stage's watermark for as long.
  std::optional<StageId> bundle_to_end(std::size_t worker, StageId next, const ProgressTracker& progress,
                                       SteadyTime now) const;

 private:
  struct OfWorker {
    StageSet open;
    StageSet to_close;
  };

  StageOrder upstream_first_;
  std::vector<OfWorker> workers_;
};

}  // namespace millrace::engine
