#pragma once

#include <cstddef>

#include "engine/plan/plan.h"
#include "millrace/options/pipeline_options.h"
#include "millrace/stage/host.h"
#include "state/limits.h"

namespace millrace::engine {

/// How one job's `--memory_limit` is shared out. Half goes to keyed state and views, and an eighth each to queues,
/// partial combines, batches on their way and merging.
struct Budget {
  Budget(const PipelineOptions& options, const graph::Graph& graph, const Plan& plan);

  std::size_t workers = 0;
  std::size_t grouping_lanes = 0;  ///< Each grouping stage divides its key groups among this many.

  stage::Limits stage{};
  state::SpillLimits spill{};
  std::size_t state_bytes = 0;
  std::size_t block_cache_bytes = 0;  ///< Of each worker.
  std::size_t spare_value_bytes = 0;
  std::size_t exchange_batch_bytes = 0;  ///< What a worker gathers for one lane before it queues it.
  std::size_t lane_queue_bytes = 0;      ///< A grouping lane's queue is full at this; any other, at that of all lanes.
  std::size_t throttle_bytes = 0;        ///< With more in all queues, a full one holds back its producers.
  std::size_t queue_memory_bytes = 0;    ///< With more in memory, what is added to a full queue goes to disk.
};

}  // namespace millrace::engine
