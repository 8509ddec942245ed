#include "engine/job_context.h"

#include <fmt/format.h>

#include <utility>

#include "millrace/base/log.h"

namespace millrace::engine {

JobContext::JobContext(std::shared_ptr<const graph::Graph> graph, PipelineOptions options)
    : graph_(std::move(graph)),
      options_(std::move(options)),
      plan_(plan_stages(*graph_)),
      budget_(options_, *graph_, plan_),
      scheduler_(*graph_, plan_, budget_),
      lanes_(plan_.stages.size()),
      views_(graph_->steps.size()),
      failures_(graph_->steps.size()) {
  for (StageId id = 0; id < plan_.stages.size(); ++id) {
    if (plan_.stages[id].root != Root::kGrouping) continue;
    const auto& logic = static_cast<const stage::GroupingLogic&>(*graph_->steps[plan_.stages[id].head].logic);
    for (std::size_t lane = 0; lane < budget_.grouping_lanes; ++lane) lanes_[id].emplace_back(logic, budget_.spill);
  }
  for (std::size_t worker = 0; worker < budget_.workers; ++worker) metrics_.emplace_back(graph_->steps.size());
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

void JobContext::on_abort(std::function<void()> cleanup) {
  const std::scoped_lock lock(mutex_);
  cleanups_.push_back(std::move(cleanup));
}

void JobContext::fail(const PipelineError& error) {
  PipelineError::Details details = error.details();
  details.cause = options_.redact(details.cause);
  details.element = options_.redact(details.element);
  const std::scoped_lock lock(mutex_);
  if (scheduler_.stop()) error_.emplace(std::move(details));
}

std::optional<PipelineError> JobContext::error() const {
  const std::scoped_lock lock(mutex_);
  return error_;
}

void JobContext::release() {
  const bool stopped = scheduler_.stopped();
  scheduler_.discard_queues();
  lanes_.clear();
  for (const graph::Step& step : graph_->steps) {
    if (stopped || !step.collected) views_[step.id] = {};
  }
  const std::vector<std::function<void()>> cleanups = std::exchange(cleanups_, {});
  if (!stopped) return warn_of_unread_failures();
  for (const auto& cleanup : cleanups) {
    try {
      cleanup();
    } catch (...) {
      log(LogLevel::kWarning, options_.redact("cannot clean up: " + detail::current_exception_message()));
    }
  }
}

void JobContext::warn_of_unread_failures() const {
  for (const graph::Step& step : graph_->steps) {
    if (failures_[step.id] == 0 || !graph_->collections[step.outputs.back()].consumers.empty()) continue;
    log(LogLevel::kWarning,
        step.error(fmt::format("{} elements failed, and nothing reads its failures", failures_[step.id].load()))
            .what());
  }
}

}  // namespace millrace::engine
