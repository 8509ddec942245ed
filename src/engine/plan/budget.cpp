#include "engine/plan/budget.h"

#include <algorithm>
#include <vector>

#include "millrace/base/hash.h"
#include "options/resources.h"

namespace millrace::engine {
namespace {

/// The uses of memory, first as weights and then as bytes.
struct MemoryShares {
  std::size_t state = 0;
  std::size_t queues = 3;
  std::size_t batches = 4;  // These are the batches that steps and exchanges are filling.
  std::size_t spare_values = 1;
  std::size_t partial_combines = 0;
  std::size_t merging = 0;
  std::size_t step_buffers = 0;
};

MemoryShares share_out(std::size_t bytes, const Plan& plan, bool has_step_buffers) {
  MemoryShares shares;
  if (std::ranges::any_of(plan.stages, &PlannedStage::has_state)) shares.state = 14;
  if (std::ranges::any_of(plan.stages, &PlannedStage::is_keyed)) {
    shares.partial_combines = 3;
    shares.merging = 2;
  }
  if (has_step_buffers) shares.step_buffers = 4;

  const auto all = {&shares.state,   &shares.queues,           &shares.batches,     &shares.spare_values,
                    &shares.merging, &shares.partial_combines, &shares.step_buffers};
  std::size_t total = 0;
  for (const std::size_t* weight : all) total += *weight;
  for (std::size_t* weight : all) *weight *= bytes / total;
  return shares;
}

/// The most keyed stages that can be taking input at once. In a bounded job a grouping emits nothing until all its
/// input has come, so of a chain of groupings only one takes input at any time.
std::size_t count_concurrent_keyed_stages(const Plan& plan) {
  const auto keyed = static_cast<std::size_t>(std::ranges::count_if(plan.stages, &PlannedStage::is_keyed));
  if (plan.streaming || keyed == 0) return std::max<std::size_t>(keyed, 1);

  // This counts the groupings that must have had all their input before each stage can emit anything.
  std::vector<std::size_t> depths(plan.stages.size());
  for (const StageId id : plan.order) {
    const PlannedStage& stage = plan.stages[id];
    if (stage.producers.empty()) continue;
    const StageId nearest = std::ranges::min(stage.producers, {}, [&depths](StageId each) { return depths[each]; });
    depths[id] = depths[nearest] + (stage.root == Root::kGrouping ? 1 : 0);
  }
  return keyed + 1 - std::max<std::size_t>(std::ranges::max(depths), 1);
}

std::size_t within(std::size_t bytes, ByteSize least, ByteSize most) {
  return std::clamp<std::size_t>(bytes, least.bytes, most.bytes);
}

}  // namespace

std::size_t connector_bytes(const PipelineOptions& options) { return detail::memory_limit_of(options) / 8; }

Budget::Budget(const PipelineOptions& options, const graph::Graph& graph, const Plan& plan)
    : workers(detail::workers_of(options)),
      // There are more lanes than workers, so that one that is busy or unlucky in its keys leaves no worker idle.
      grouping_lanes(std::min(4 * workers, detail::kKeyGroups)) {
  const auto buffering_steps = static_cast<std::size_t>(
      std::ranges::count_if(graph.steps, [](const graph::Step& step) { return step.traits().takes_budget; }));
  const std::size_t keyed_stages = count_concurrent_keyed_stages(plan);
  const std::size_t collections = std::max<std::size_t>(graph.collections.size(), 1);
  const MemoryShares shares =
      share_out(detail::memory_limit_of(options) - connector_bytes(options), plan, buffering_steps != 0);

  state_bytes = shares.state;
  view_memory = std::make_shared<state::ViewMemory>(state_bytes / 4 * 3, graph);

  queue_memory_bytes = shares.queues;
  // Long queues only let batches go cold, so they do not grow in proportion to the workers.
  throttle_bytes = std::min<std::size_t>(shares.queues / 2, MiB(std::min(8 * workers, 16 + workers)).bytes);
  lane_queue_bytes = within(throttle_bytes / 2 / grouping_lanes, {1}, MiB(1));

  spare_value_bytes = within(shares.spare_values, {0}, MiB(16 * workers));

  stage.batch_rows = options.tuning.batch_size;
  stage.weighs_partials = true;
  stage.batch_bytes = within(shares.batches / 2 / workers / collections, {256}, KiB(256));
  exchange_batch_bytes = within(shares.batches / 2 / workers / keyed_stages / grouping_lanes, {256}, KiB(256));
  stage.partial_combine_bytes = within(shares.partial_combines / workers / keyed_stages, {256}, MiB(64));
  stage.buffer_bytes =
      within(shares.step_buffers / workers / std::max<std::size_t>(buffering_steps, 1), {256}, MiB(64));
  stage.broadcast_bytes = within(shares.step_buffers / std::max<std::size_t>(buffering_steps, 1), {0}, MiB(256));

  spill.page_bytes = within(shares.merging / workers / 64, {256}, KiB(64));
  spill.slice_units = options.tuning.slice_bytes;
  spill.resident_group_bytes = 16 * spill.page_bytes;
  spill.merge_fan_in = std::clamp<std::size_t>(shares.merging / workers / spill.page_bytes, 8, 256);
  spill.cell_bytes = std::max(shares.merging / workers, 4 * spill.page_bytes);
  spill.page_cache_bytes = state_bytes / 2;
  // Each halving of an index doubles what a look-up reads, so the floor is generous.
  spill.index_bytes = std::max<std::size_t>(state_bytes / 2 / keyed_stages / grouping_lanes, KiB(256).bytes);
}

}  // namespace millrace::engine
