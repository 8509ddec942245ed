#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "engine/plan/job_spec.h"
#include "engine/schedule/scheduler.h"
#include "engine/schedule/stage_queues.h"
#include "millrace/base/mutex.h"
#include "runner/callbacks.h"

namespace millrace::engine {

using runner::Callbacks;

/// What steps want done once their work is durable or delivered, or if it never will be. Thread-safe.
class CommitCallbacks {
 public:
  /// What a source wants done once its output has been delivered: see `BundleFinalizer::after_delivery`.
  struct Delivery {
    StageId source;
    Epoch epoch;  ///< That in which it emitted the output.
    std::optional<Timestamp> through;
    std::function<void()> finalize;
  };

  explicit CommitCallbacks(const JobSpec& spec);

  void on_abort(std::function<void()> cleanup);
  void after_commit(std::function<void()> finalize);
  void after_delivery(Delivery delivery);
  bool awaits_delivery() const;

  /// Returns what to run once the checkpoint of this pause is durable. If the job takes checkpoints, the clean-ups so
  /// far are forgotten.
  Callbacks take_finalizers(const PausedJob& paused, JobQueues& queues);

  /// Returns all finalizers, once the job is complete.
  Callbacks take_last_finalizers();
  Callbacks take_cleanups();

 private:
  const JobSpec& spec_;

  // For each stage, how many steps publish on the longest path after it. Each of those waits for one more checkpoint.
  std::vector<std::uint64_t> publishers_after_;

  mutable detail::Mutex mutex_;
  Callbacks cleanups_ MILLRACE_GUARDED_BY(mutex_);
  Callbacks finalizers_ MILLRACE_GUARDED_BY(mutex_);
  std::vector<Delivery> deliveries_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::engine
