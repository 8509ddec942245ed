#include "engine/plan/budget.h"

#include <algorithm>

#include "base/machine.h"
#include "millrace/base/hash.h"

namespace millrace::engine {

Budget::Budget(const PipelineOptions& options, const graph::Graph& graph, const Plan& plan)
    : workers(options.workers ? *options.workers : detail::usable_cores()),
      // More lanes than workers, so that one that is busy or unlucky in its keys leaves no worker idle.
      grouping_lanes(std::min(4 * workers, detail::kKeyGroups)) {
  const std::size_t limit = options.memory_limit ? options.memory_limit->bytes : detail::usable_memory() / 2;
  const std::size_t eighth = limit / 8;
  const auto groupings = static_cast<std::size_t>(
      std::max<std::ptrdiff_t>(std::ranges::count_if(plan.stages, &PlannedStage::is_keyed), 1));
  const auto share = [](std::size_t bytes, ByteSize least, ByteSize most) {
    return std::clamp<std::size_t>(bytes, least.bytes, most.bytes);
  };

  state_bytes = limit / 2;
  queue_memory_bytes = eighth;
  block_cache_bytes = share(eighth / 8 / workers, {0}, MiB(4));
  spare_value_bytes = share(eighth / 8, {0}, MiB(16 * workers));
  throttle_bytes = std::min<std::size_t>(eighth / 2, workers * MiB(8).bytes);
  lane_queue_bytes = share(throttle_bytes / 2 / grouping_lanes, {1}, MiB(1));

  stage.batch_rows = options.tuning.batch_size;
  stage.weighs_partials = true;
  stage.batch_bytes = share(eighth / 2 / workers / std::max<std::size_t>(graph.collections.size(), 1), {256}, KiB(256));
  exchange_batch_bytes = share(eighth / 2 / workers / groupings / grouping_lanes, {256}, KiB(256));
  stage.partial_combine_bytes = share(eighth / workers / groupings, {256}, MiB(64));

  spill.page_bytes = share(eighth / workers / 64, {256}, KiB(64));
  spill.resident_group_bytes = 16 * spill.page_bytes;
  spill.merge_fan_in = std::clamp<std::size_t>(eighth / workers / spill.page_bytes, 8, 256);
}

}  // namespace millrace::engine
