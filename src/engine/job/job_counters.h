#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "checkpoint/manifest.h"
#include "engine/job/element_samples.h"
#include "engine/job/hot_key_sampler.h"
#include "engine/plan/plan.h"
#include "engine/schedule/job_clock.h"
#include "metrics/cells.h"
#include "millrace/base/mutex.h"
#include "millrace/options/monitor_options.h"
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

  JobCounters(const graph::Graph& graph, const Plan& plan, std::size_t workers, const MonitorOptions& monitor);

  stage::Meter& meter(std::size_t worker) { return meters_[worker]; }
  OfStep& step(graph::StepId id) { return steps_[id]; }
  Work& work(StageId id) { return work_[id]; }

  detail::MetricCells& metric_cells(std::size_t worker, graph::StepId step) { return metric_cells_[worker][step]; }

  /// It also fills in `histograms`, unless that is null.
  MetricResults metrics(detail::Histograms* histograms = nullptr) const;

  // Each of these is null unless a status page would show what it finds.
  HotKeySampler* hot_keys(StageId id) { return hot_keys_[id].get(); }
  ElementSamples* element_samples() { return element_samples_.get(); }

  /// Logs the first late element of a step, and again at each tenfold.
  void count_late(graph::StepId step, std::size_t count);
  void warn_of_unread_failures() const;

  /// Adds to the work found, if the stage is a bounded source, and returns how much.
  double note_restrictions(StageId id, stage::Values& restrictions);

  /// It is 0 unless the stage is a bounded source that knows its restrictions' sizes.
  double size_of(StageId id, stage::Values& restrictions) const;

  /// Counts a step's restored state as the stage's in the latest checkpoint, until this run takes one.
  void note_restored(StageId id, const checkpoint::SavedStep& saved);

  /// Fills in the record's time.
  void note_resume(runner::ResumeRecord record);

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
  std::vector<std::unique_ptr<HotKeySampler>> hot_keys_;        // By stage.
  std::unique_ptr<ElementSamples> element_samples_;

  mutable detail::Mutex mutex_;
  std::optional<runner::ResumeRecord> resumed_ MILLRACE_GUARDED_BY(mutex_);
  std::optional<SteadyTime> checkpoint_began_at_ MILLRACE_GUARDED_BY(mutex_);
  runner::Seconds paused_ MILLRACE_GUARDED_BY(mutex_){};
  std::deque<runner::CheckpointRecord> checkpoints_ MILLRACE_GUARDED_BY(mutex_);
  std::vector<std::uint64_t> saved_bytes_ MILLRACE_GUARDED_BY(mutex_);

  // These are the highest values reported. Each is read while it changes, and must not seem to fall.
  mutable std::vector<runner::Seconds> busy_ MILLRACE_GUARDED_BY(mutex_);
  mutable double work_done_ MILLRACE_GUARDED_BY(mutex_) = 0;
};

}  // namespace millrace::engine
