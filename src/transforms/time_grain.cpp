#include "millrace/transforms/time_grain.h"

#include <numeric>
#include <set>
#include <vector>

#include "millrace/stage/keyed.h"

namespace millrace::detail {
namespace {

/// Grains are in milliseconds, so that two combine by their greatest common divisor.
constexpr Duration::rep kAnyTime = 0;
constexpr Duration::rep kExactTime = 1;

Duration::rep grain_of_windows(const graph::Windowing& windowing) {
  if (windowing.is_global()) return kAnyTime;
  const std::optional<graph::StandardWindows> windows = windowing.window_fn->standard();
  if (!windows || windowing.is_merging()) return kExactTime;
  return std::gcd(std::gcd(windows->size.count(), windows->period.count()), windows->offset.count());
}

/// A step that takes the batches themselves, and not their elements, is content with a batch's own timestamp.
Duration::rep grain_of_step(const graph::Builder& builder, const graph::Step& step, bool takes_batches) {
  const graph::Graph& graph = builder.graph();
  if (step.is<graph::WindowInto>())
    return step.assigns_windows() ? grain_of_windows(graph.collections[step.outputs.front()].windowing) : kAnyTime;
  if (takes_batches) return kAnyTime;
  if (step.is<graph::GroupByKey>()) {
    const TimestampCombiner combiner = graph.collections[step.inputs.front()].windowing.timestamp_combiner;
    return combiner == TimestampCombiner::kEndOfWindow ? kAnyTime : kExactTime;
  }
  if (step.keyed_logic() != nullptr) {
    const auto& logic = *step.keyed_logic();
    return logic.has_timers() && !logic.has_processing_timers() ? kExactTime : kAnyTime;
  }
  return builder.is_within(step.id, "Latest") || builder.is_within(step.id, "Reify") ? kExactTime : kAnyTime;
}

bool sets_timestamps(const graph::Builder& builder, const graph::Step& step) {
  return step.is<graph::GroupByKey>() || builder.is_within(step.id, "WithTimestamps") ||
         builder.is_within(step.id, "FromPCollection");
}

Duration grain_after(const graph::Builder& builder, graph::StepId batching) {
  const graph::Graph& graph = builder.graph();
  std::vector<graph::CollectionId> pending = graph.steps[batching].outputs;
  const ElementType& batches = *graph.collections[pending.front()].type;
  std::set<graph::StepId> seen;
  Duration::rep grain = kAnyTime;
  while (!pending.empty()) {
    const graph::Collection& collection = graph.collections[pending.back()];
    pending.pop_back();
    for (const graph::StepId id : collection.consumers) {
      const graph::Step& step = graph.steps[id];
      if (!seen.insert(id).second) continue;
      grain = std::gcd(grain, grain_of_step(builder, step, collection.type->same_as(batches)));
      if (!sets_timestamps(builder, step)) pending.insert(pending.end(), step.outputs.begin(), step.outputs.end());
    }
  }
  return Duration(grain);
}

}  // namespace

TimeGrain TimeGrain::after_next_step(graph::Builder& builder) {
  TimeGrain grain;
  // The builder owns this function, and so outlives it.
  builder.before_run([&builder, length = grain.length_, step = builder.graph().steps.size()](
                         const graph::Graph&, const graph::RunSettings&) { *length = grain_after(builder, step); });
  return grain;
}

}  // namespace millrace::detail
