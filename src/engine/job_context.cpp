#include "engine/job_context.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/lanes/awaiting_lane.h"
#include "engine/lanes/grouping_lane.h"
#include "engine/lanes/keyed_lane.h"
#include "millrace/base/log.h"

namespace millrace::engine {

JobContext::JobContext(std::shared_ptr<const graph::Graph> graph, Plan plan, PipelineOptions options)
    : graph_(std::move(graph)),
      options_(std::move(options)),
      plan_(std::move(plan)),
      budget_(options_, *graph_, plan_),
      scheduler_(*graph_, plan_, budget_),
      lanes_(plan_.stages.size()),
      views_(graph_->steps.size()),
      collected_(graph_->steps.size()) {
  for (const StageId id : plan_.order) {
    if (!plan_.stages[id].has_state()) continue;
    while (lanes_[id].size() < scheduler_.stage(id).lanes.size()) {
      lanes_[id].push_back(make_lane(plan_.stages[id]));
      scheduler_.set_status(id, lanes_[id].size() - 1, lanes_[id].back()->status());
    }
  }
  for (std::size_t worker = 0; worker < budget_.workers; ++worker) metrics_.emplace_back(graph_->steps.size());
}

std::unique_ptr<Lane> JobContext::make_lane(const PlannedStage& stage) {
  const graph::Step& head = graph_->steps[stage.head];
  if (stage.root == Root::kGrouping)
    return std::make_unique<GroupingLane>(*head.as<graph::GroupByKey>().grouping, budget_.spill);
  if (stage.root == Root::kKeyed) return std::make_unique<KeyedLane>(*head.keyed_logic(), budget_.spill);
  if (stage.root == Root::kView) {
    auto view = std::make_unique<ViewLane>(*graph_, head, stage.reader_lateness, takes_checkpoints());
    views_[head.id] = view.get();
    return view;
  }
  std::vector<const ViewLane*> views;
  views.reserve(stage.watched.size());
  for (const StageId view : stage.watched) views.push_back(views_[plan_.stages[view].head]);
  return std::make_unique<AwaitingLane>(graph_->collections[stage.spec.input], std::move(views), stage.orders_windows);
}

MetricResults JobContext::metrics() const {
  MetricResults results;
  for (const graph::Step& step : graph_->steps) {
    std::vector<const detail::MetricCells*> threads;
    threads.reserve(metrics_.size());
    for (const auto& worker : metrics_) threads.push_back(&worker[step.id]);
    detail::MetricCells::report(step.name, threads, results);
  }
  return results;
}

runner::JobStatus JobContext::status() const {
  runner::JobStatus status{.metrics = metrics()};
  scheduler_.report(status);
  tallies_.report(status);
  return status;
}

void JobContext::count_late(graph::StepId step, std::size_t count) {
  if (const std::optional<PipelineError> refusal = joining_sources_.refuse_late(step)) return fail(*refusal);
  static const Counter dropped("millrace", "dropped_late_elements");
  dropped.inc(static_cast<std::int64_t>(count));
  const auto before = static_cast<std::size_t>(tallies_.step(step).late.fetch_add(static_cast<std::int64_t>(count)));
  if (before != 0 && std::to_string(before).size() == std::to_string(before + count).size()) return;
  log(LogLevel::kWarning,
      graph_->steps[step]
          .error(fmt::format(
              "dropped {} late so far, whose windows had expired; allow more lateness, or keep them with SplitLate",
              before + count))
          .what());
}

void JobContext::after_commit(std::function<void()> finalize) {
  const std::scoped_lock lock(mutex_);
  finalizers_.push_back(std::move(finalize));
}

Callbacks JobContext::take_finalizers(std::uint64_t checkpoint) {
  Callbacks delivered = deliveries_.take_delivered(scheduler_, checkpoint);
  const std::scoped_lock lock(mutex_);
  if (checkpoint != 0) cleanups_.clear();
  std::ranges::move(delivered, std::back_inserter(finalizers_));
  return std::exchange(finalizers_, {});
}

Callbacks JobContext::take_last_finalizers() {
  Callbacks all = std::exchange(finalizers_, {});
  std::ranges::move(deliveries_.take_all(), std::back_inserter(all));
  return all;
}

void JobContext::confirm_leases() const {
  for (const auto& lease : leases) lease->confirm(ending.get_token());
}

void JobContext::on_abort(std::function<void()> cleanup) {
  const std::scoped_lock lock(mutex_);
  cleanups_.push_back(std::move(cleanup));
}

void JobContext::fail(const PipelineError& error) {
  PipelineError::Details details = error.details();
  details.cause = options_.redact(details.cause);
  details.element = options_.redact(details.element);
  {
    const std::scoped_lock lock(mutex_);
    // A job that is complete can still fail, at its last checkpoint.
    if (!error_ && (scheduler_.stop() || !scheduler_.stopped())) error_.emplace(std::move(details));
  }
  interrupt_waits();
}

void JobContext::interrupt_waits() {
  ending.request_stop();
  aborted_.request_stop();
  store_watchdog_.interrupt();
}

bool JobContext::should_abandon_restore() const {
  // A restore that is nearly done is let finish, so that the stop can publish what the checkpoint holds.
  constexpr std::chrono::seconds kGrace{3};
  return !graph_->has_volatile_source && store_watchdog_.has_stop_waited(kGrace);
}

std::optional<PipelineError> JobContext::error() const {
  const std::scoped_lock lock(mutex_);
  return error_;
}

void JobContext::release() {
  const bool succeeded = !scheduler_.stopped() && !error();
  for (const graph::Step& step : graph_->steps) {
    if (succeeded && step.is_collected()) collected_[step.id] = views_[step.id]->contents({});
  }
  scheduler_.discard_queues();
  lanes_.clear();
  take_last_finalizers();
  if (const Callbacks cleanups = std::exchange(cleanups_, {}); scheduler_.stopped())
    runner::run_callbacks(cleanups, "clean up", options_);
  runner::run_callbacks(graph_->end_handlers, "clean up", options_);
  warn_of_unread_failures();
}

void JobContext::warn_of_unread_failures() {
  for (const graph::Step& step : graph_->steps) {
    const std::int64_t failed = tallies_.step(step.id).failed;
    if (failed == 0 || !graph_->collections[step.outputs.back()].consumers.empty()) continue;
    log(LogLevel::kWarning,
        step.error(fmt::format("{} elements failed, and nothing reads its failures", failed)).what());
  }
}

}  // namespace millrace::engine
