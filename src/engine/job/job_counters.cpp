#include "engine/job/job_counters.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "millrace/base/log.h"
#include "millrace/stage/grouping.h"
#include "millrace/stage/operator.h"

namespace millrace::engine {
namespace {

/// Each worker combines its own rows before most combines. A frequent key then costs no more than any other, and what
/// reaches the stage says nothing of how frequent it is.
bool suffers_from_hot_keys(const graph::Graph& graph, const PlannedStage& stage) {
  if (!stage.is_keyed()) return false;
  const graph::Step& head = graph.steps[stage.head];
  const bool is_combine = head.is<graph::GroupByKey>() && head.as<graph::GroupByKey>().grouping->merges_values();
  return !is_combine || !graph.collections[head.inputs.front()].windowing.allows_partial_combine();
}

}  // namespace

JobCounters::JobCounters(const graph::Graph& graph, const Plan& plan, std::size_t workers,
                         const MonitorOptions& monitor)
    : graph_(graph),
      plan_(plan),
      steps_(graph.steps.size()),
      work_(plan.stages.size()),
      hot_keys_(plan.stages.size()),
      saved_bytes_(plan.stages.size()),
      busy_(graph.steps.size()) {
  while (meters_.size() < workers) meters_.emplace_back(graph);
  while (metric_cells_.size() < workers) metric_cells_.emplace_back(graph.steps.size());
  if (!monitor.status_port) return;
  for (StageId id = 0; id < plan.stages.size(); ++id) {
    if (suffers_from_hot_keys(graph, plan.stages[id]))
      hot_keys_[id] = std::make_unique<HotKeySampler>(keys_of(graph, plan.stages[id]), monitor.status_shows_data);
  }
  if (monitor.status_shows_data) element_samples_ = std::make_unique<ElementSamples>(graph);
}

MetricResults JobCounters::metrics(detail::Histograms* histograms) const {
  MetricResults results;
  for (const graph::Step& step : graph_.steps) {
    std::vector<const detail::MetricCells*> threads;
    threads.reserve(metric_cells_.size());
    for (const auto& worker : metric_cells_) threads.push_back(&worker[step.id]);
    detail::MetricCells::report(step.name, threads, results, histograms);
  }
  return results;
}

void JobCounters::count_late(graph::StepId step, std::size_t count) {
  static const Counter dropped("millrace", "dropped_late_elements");
  dropped.inc(static_cast<std::int64_t>(count));
  const auto before = static_cast<std::size_t>(steps_[step].late.fetch_add(static_cast<std::int64_t>(count)));
  if (before != 0 && std::to_string(before).size() == std::to_string(before + count).size()) return;
  // A step with state in the global window goes by its elements' own times.
  const graph::Step& late = graph_.steps[step];
  const std::string_view advice = late.is<graph::ParDo>() && late.keyed_logic() != nullptr &&
                                          graph_.collections[late.inputs.front()].windowing.is_global()
                                      ? "which came behind the watermark; raise the source's max_out_of_order, or keep "
                                        "them with SplitLate().by_timestamp()"
                                      : "whose windows had expired; allow more lateness, or keep them with SplitLate";
  const std::string warning = fmt::format("dropped {} late so far, {}", before + count, advice);
  log(LogLevel::kWarning, graph_.steps[step].error(warning).what());
}

void JobCounters::warn_of_unread_failures() const {
  for (const graph::Step& step : graph_.steps) {
    const std::int64_t failed = steps_[step.id].failed;
    if (failed == 0 || !graph_.collections[step.outputs.back()].consumers.empty()) continue;
    log(LogLevel::kWarning,
        step.error(fmt::format("{} elements failed, and nothing reads its failures", failed)).what());
  }
}

double JobCounters::size_of(StageId id, stage::Values& restrictions) const {
  const PlannedStage& stage = plan_.stages[id];
  if (stage.root != Root::kSplittable || stage.is_unbounded_source) return 0;
  return graph_.steps[stage.head].as<graph::ParDo>().factory->work_in(restrictions);
}

double JobCounters::note_restrictions(StageId id, stage::Values& restrictions) {
  const double size = size_of(id, restrictions);
  if (size != 0) work_[id].found += size;
  return size;
}

void JobCounters::note_restored(StageId id, const checkpoint::SavedStep& saved) {
  const detail::Lock lock(mutex_);
  for (const checkpoint::Part& part : saved.parts) saved_bytes_[id] += part.blob.live_bytes();
}

void JobCounters::note_resume(runner::ResumeRecord record) {
  record.at = wall_time();
  const detail::Lock lock(mutex_);
  resumed_ = std::move(record);
}

void JobCounters::begin_checkpoint() {
  const detail::Lock lock(mutex_);
  checkpoint_began_at_ = std::chrono::steady_clock::now();
  paused_ = {};
}

void JobCounters::end_pause() {
  const detail::Lock lock(mutex_);
  paused_ = std::chrono::steady_clock::now() - checkpoint_began_at_.value_or(started_at_);
}

void JobCounters::end_checkpoint(runner::CheckpointRecord record, std::vector<std::uint64_t> saved_bytes) {
  constexpr std::size_t kMostKept = 20;
  const detail::Lock lock(mutex_);
  record.completed_at = wall_time();
  record.paused = paused_;
  record.took =
      std::chrono::steady_clock::now() - std::exchange(checkpoint_began_at_, std::nullopt).value_or(started_at_);
  checkpoints_.push_back(record);
  if (checkpoints_.size() > kMostKept) checkpoints_.pop_front();
  saved_bytes_ = std::move(saved_bytes);
}

void JobCounters::report(runner::JobStatus& status) const {
  const detail::Lock lock(mutex_);
  const SteadyTime now = std::chrono::steady_clock::now();
  status.elapsed = now - started_at_;
  status.workers = meters_.size();
  report_steps(status);
  status.share_read = share_read(status);
  status.checkpoints.assign(checkpoints_.begin(), checkpoints_.end());
  if (checkpoint_began_at_) status.in_checkpoint = now - *checkpoint_began_at_;
  status.resumed = resumed_;
  if (element_samples_) element_samples_->report(status);
  for (std::size_t i = 0; i < status.stages.size(); ++i) {
    const StageId id = plan_.order[i];
    status.stages[i].saved_bytes = saved_bytes_[id];
    if (hot_keys_[id]) status.stages[i].hot_keys = hot_keys_[id]->report(now);
  }
}

std::int64_t JobCounters::elements_of(graph::CollectionId collection) const {
  std::int64_t total = 0;
  for (const stage::Meter& meter : meters_) total += meter.elements(collection);
  return total;
}

void JobCounters::report_steps(runner::JobStatus& status) const {
  status.steps.resize(graph_.steps.size());
  std::vector<std::int64_t> elements(graph_.collections.size());
  for (const graph::Step& step : graph_.steps) {
    runner::StepStatus& each = status.steps[step.id];
    for (const graph::CollectionId input : step.inputs) each.received += elements[input];
    // A Flatten's elements may go straight from its inputs to a queue.
    for (const graph::CollectionId output : step.outputs)
      each.emitted += elements[output] = step.is<graph::Flatten>() ? each.received : elements_of(output);
    for (const stage::Meter& meter : meters_) each.busy += meter.time_in(step.id);
    each.spilled_bytes = steps_[step.id].spilled_bytes;
    each.late = steps_[step.id].late;
    each.failed = steps_[step.id].failed;
  }
  for (const stage::Meter& meter : meters_) {
    const graph::StepId step = meter.step();
    if (step == stage::Meter::kNoStep) continue;
    const SteadyTime since = meter.since();
    const runner::Seconds running = std::chrono::steady_clock::now() - since;
    status.steps[step].busy += running;
    status.steps[step].in_present_call = std::max(status.steps[step].in_present_call, running);
  }
  for (graph::StepId id = 0; id < busy_.size(); ++id)
    status.steps[id].busy = busy_[id] = std::max(busy_[id], status.steps[id].busy);
}

std::optional<double> JobCounters::share_read(const runner::JobStatus& status) const {
  double found = 0;
  double done = 0;
  for (std::size_t i = 0; i < status.stages.size(); ++i) {
    const StageId id = plan_.order[i];
    if (plan_.stages[id].root != Root::kSplittable) continue;
    if (work_[id].found == 0 && !status.stages[i].is_complete) return std::nullopt;
    found += work_[id].found;
    done += status.stages[i].is_complete ? work_[id].found : work_[id].done;
  }
  work_done_ = std::max(work_done_, done);
  return found > 0 ? std::optional(std::min(work_done_ / found, 1.0)) : std::nullopt;
}

}  // namespace millrace::engine
