#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/schedule/job_clock.h"
#include "metrics/cells.h"
#include "millrace/base/mutex.h"
#include "runner/job_status.h"
#include "stage/meter.h"

namespace millrace::engine {

/// What a job's threads count as they go, for its status. Thread-safe.
class JobCounters {
 public:
  struct alignas(64) OfStep {
    std::atomic<std::uint64_t> spilled_bytes = 0;
    std::atomic<std::int64_t> late = 0;
    std::atomic<std::int64_t> failed = 0;
  };

  /// A bounded source's progress, in the unit of its `restriction_size`.
  struct alignas(64) Work {
    std::atomic<double> found = 0;
    std::atomic<double> done = 0;
  };

  JobCounters(const graph::Graph& graph, const Plan& plan, std::size_t workers);

  stage::Meter& meter(std::size_t worker) { return meters_[worker]; }
  OfStep& step(graph::StepId id) { return steps_[id]; }
  Work& work(StageId id) { return work_[id]; }

  detail::MetricCells& metric_cells(std::size_t worker, graph::StepId step) { return metric_cells_[worker][step]; }
  MetricResults metrics() const;

  /// Logs the first late element of a step, and again at each tenfold.
  void count_late(graph::StepId step, std::size_t count);
  void warn_of_unread_failures() const;

  /// Adds to the work found, if the stage is a bounded source, and returns how much.
  double note_restrictions(StageId id, stage::Values& restrictions);

  /// It is 0 unless the stage is a bounded source that knows its restrictions' sizes.
  double size_of(StageId id, stage::Values& restrictions) const;

  void begin_checkpoint();
  void end_pause();

  /// Fills in the record's times. `saved_bytes` is by stage.
  void end_checkpoint(runner::CheckpointRecord record, std::vector<std::uint64_t> saved_bytes);

  /// Adds to a status that has its stages.
  void report(runner::JobStatus& status) const;

 private:
  std::int64_t elements_of(graph::CollectionId collection) const;
  void report_steps(runner::JobStatus& status) const MILLRACE_REQUIRES(mutex_);
  std::optional<double> share_read(const runner::JobStatus& status) const MILLRACE_REQUIRES(mutex_);

  const graph::Graph& graph_;
  const Plan& plan_;
  const SteadyTime started_at_ = std::chrono::steady_clock::now();
  std::deque<stage::Meter> meters_;
  std::vector<OfStep> steps_;
  std::vector<Work> work_;
  std::vector<std::vector<detail::MetricCells>> metric_cells_;  // By worker, then by step.

  mutable detail::Mutex mutex_;
  std::optional<SteadyTime> checkpoint_began_at_ MILLRACE_GUARDED_BY(mutex_);
  runner::Seconds paused_ MILLRACE_GUARDED_BY(mutex_){};
  std::deque<runner::CheckpointRecord> checkpoints_ MILLRACE_GUARDED_BY(mutex_);
  std::vector<std::uint64_t> saved_bytes_ MILLRACE_GUARDED_BY(mutex_);

  // These are the highest values reported. Each is read while it changes, and must not seem to fall.
  mutable std::vector<runner::Seconds> busy_ MILLRACE_GUARDED_BY(mutex_);
  mutable double work_done_ MILLRACE_GUARDED_BY(mutex_) = 0;
};

}  // namespace millrace::engine
