#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/budget.h"
#include "engine/grouping_lane.h"
#include "engine/plan.h"
#include "engine/scheduler.h"
#include "metrics/cells.h"
#include "millrace/options/pipeline_options.h"
#include "millrace/stage/view.h"

namespace millrace::engine {

/// A view being built, then its contents.
struct ViewState {
  std::unique_ptr<stage::ViewBuilder> builder{};
  std::size_t bytes = 0;
  std::shared_ptr<const void> contents{};
};

/// What a job's workers share. The scheduler lends a lane or a view to one worker at a time.
class JobContext {
 public:
  JobContext(std::shared_ptr<const graph::Graph> graph, PipelineOptions options);

  const graph::Graph& graph() const { return *graph_; }
  const PipelineOptions& options() const { return options_; }
  const Plan& plan() const { return plan_; }
  const Budget& budget() const { return budget_; }
  Scheduler& scheduler() { return scheduler_; }

  GroupingLane& lane(StageId stage, std::size_t lane) { return lanes_[stage][lane]; }
  ViewState& view(graph::StepId step) { return views_[step]; }
  const ViewState& view(graph::StepId step) const { return views_[step]; }

  detail::MetricCells& metric_cells(std::size_t worker, graph::StepId step) { return metrics_[worker][step]; }
  MetricResults metrics() const;

  std::int64_t count_failure(graph::StepId step) { return ++failures_[step]; }
  void on_abort(std::function<void()> cleanup);

  /// Stops the job with this error, unless it has stopped or is complete already.
  void fail(const PipelineError& error);
  std::optional<PipelineError> error() const;

  /// Once the workers have ended: frees all but the results and, after a stop, runs the clean-ups.
  void release();

 private:
  void warn_of_unread_failures() const;

  std::shared_ptr<const graph::Graph> graph_;
  PipelineOptions options_;
  Plan plan_;
  Budget budget_;
  Scheduler scheduler_;
  std::vector<std::deque<GroupingLane>> lanes_;
  std::vector<ViewState> views_;
  std::vector<std::vector<detail::MetricCells>> metrics_;
  std::vector<std::atomic<std::int64_t>> failures_;

  mutable std::mutex mutex_;
  std::optional<PipelineError> error_;
  std::vector<std::function<void()>> cleanups_;
};

}  // namespace millrace::engine
