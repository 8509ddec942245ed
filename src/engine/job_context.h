#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "engine/execute/spare_values.h"
#include "engine/lanes/lane.h"
#include "engine/lanes/view_lane.h"
#include "engine/plan/budget.h"
#include "engine/plan/plan.h"
#include "engine/recovery/deliveries.h"
#include "engine/recovery/input_files.h"
#include "engine/recovery/joining_sources.h"
#include "engine/recovery/store_watchdog.h"
#include "engine/schedule/scheduler.h"
#include "engine/tallies.h"
#include "metrics/cells.h"
#include "millrace/options/pipeline_options.h"
#include "runner/callbacks.h"

namespace millrace::engine {

using runner::Callbacks;

/// What a job's threads share. The scheduler lends a lane to one worker at a time.
class JobContext {
 public:
  JobContext(std::shared_ptr<const graph::Graph> graph, Plan plan, PipelineOptions options);

  const graph::Graph& graph() const { return *graph_; }
  const PipelineOptions& options() const { return options_; }
  const Plan& plan() const { return plan_; }
  const Budget& budget() const { return budget_; }
  Scheduler& scheduler() { return scheduler_; }
  Tallies& tallies() { return tallies_; }
  SpareValues& spare_values() { return spare_values_; }
  InputFiles& input_files() { return input_files_; }
  JoiningSources& joining_sources() { return joining_sources_; }
  StoreWatchdog& store_watchdog() { return store_watchdog_; }
  bool takes_checkpoints() const { return !options_.checkpoint_dir.empty(); }

  /// None, for a stage that has no state.
  const std::vector<std::unique_ptr<Lane>>& lanes(StageId stage) const { return lanes_[stage]; }
  const ViewLane& view(graph::StepId step) const { return *views_[step]; }

  /// Once the job has ended well.
  const void* collected(graph::StepId step) const { return collected_[step].get(); }

  /// Set before the workers start.
  CheckpointInfo checkpoint_info{};

  detail::MetricCells& metric_cells(std::size_t worker, graph::StepId step) { return metrics_[worker][step]; }
  MetricResults metrics() const;
  runner::JobStatus status() const;

  std::int64_t count_failure(graph::StepId step) { return ++tallies_.step(step).failed; }

  /// Logs the first, and again at each tenfold.
  void count_late(graph::StepId step, std::size_t count);

  void on_abort(std::function<void()> cleanup);
  void after_commit(std::function<void()> finalize);

  Deliveries& deliveries() { return deliveries_; }

  /// In the pause for a checkpoint: returns what to run once that is durable. It forgets the clean-ups so far, unless
  /// the number is 0, as in a job that saves nothing.
  Callbacks take_finalizers(std::uint64_t checkpoint);

  /// The same, once the job is complete.
  Callbacks take_last_finalizers();

  /// Throws if another process has taken the job over.
  void confirm_leases() const;

  /// The graph's, or else one for a checkpoint folder that has no lock. Its first worker clears them at the end.
  std::vector<std::shared_ptr<graph::Lease>> leases;

  /// Stopped once the job has been asked to end, or has failed.
  std::stop_source ending;

  /// Stopped once the job has been cancelled or has failed, so that nothing is worth waiting for.
  std::stop_token aborted() const { return aborted_.get_token(); }
  void interrupt_waits();

  /// Whether a stop has waited long enough for the job to be restored. The checkpoint is intact, so giving up loses
  /// nothing, unless a source holds input that cannot be sent again.
  bool should_abandon_restore() const;

  /// Stops the job with this error, unless it was stopped or has failed already.
  void fail(const PipelineError& error);
  std::optional<PipelineError> error() const;

  /// Once the job's other threads have ended: frees all but the results, and runs what was left for the end.
  void release();

 private:
  std::unique_ptr<Lane> make_lane(const PlannedStage& stage);
  void warn_of_unread_failures();

  std::shared_ptr<const graph::Graph> graph_;
  PipelineOptions options_;
  Plan plan_;
  Budget budget_;
  Scheduler scheduler_;
  Deliveries deliveries_{plan_};
  Tallies tallies_{*graph_, plan_, budget_.workers};
  SpareValues spare_values_{budget_.spare_value_bytes};
  InputFiles input_files_{*graph_, plan_, options_};
  JoiningSources joining_sources_{*graph_, plan_};
  StoreWatchdog store_watchdog_{std::chrono::seconds(graph_->has_volatile_source ? 30 : 10)};
  std::stop_source aborted_;
  std::vector<std::vector<std::unique_ptr<Lane>>> lanes_;
  std::vector<const ViewLane*> views_;
  std::vector<std::shared_ptr<const void>> collected_;
  std::vector<std::vector<detail::MetricCells>> metrics_;

  mutable std::mutex mutex_;
  std::optional<PipelineError> error_;
  Callbacks cleanups_;
  Callbacks finalizers_;
};

}  // namespace millrace::engine
