#pragma once

#include <cstddef>
#include <memory>

#include "engine/plan/plan.h"
#include "millrace/options/pipeline_options.h"
#include "millrace/stage/host.h"
#include "state/limits.h"
#include "state/view_memory.h"

namespace millrace::engine {

/// The share of `--memory_limit` that is left to the buffers of connectors and object stores. It is set aside for
/// every job, since any step may open a remote file.
std::size_t connector_bytes(const PipelineOptions& options);

/// How the rest of one job's `--memory_limit` is shared out. Each use of memory has a weight, and a use that the
/// pipeline lacks leaves its share to the others. A share is then divided among the workers and steps that can hold
/// some of it at once, down to a floor below which work would go row by row.
struct Budget {
  Budget(const PipelineOptions& options, const graph::Graph& graph, const Plan& plan);

  std::size_t workers = 0;
  std::size_t grouping_lanes = 0;  ///< Each grouping stage divides its key groups among this many.

  stage::Limits stage{};
  state::SpillLimits spill{};

  /// For all lanes: keyed state and its indexes, views, and the elements that await views.
  std::size_t state_bytes = 0;

  /// The part of `state_bytes` that views may take.
  std::shared_ptr<state::ViewMemory> view_memory{};

  std::size_t spare_value_bytes = 0;
  std::size_t exchange_batch_bytes = 0;  ///< What a worker gathers for one lane before it queues it.
  std::size_t lane_queue_bytes = 0;      ///< A grouping lane's queue is full at this; any other, at that of all lanes.
  std::size_t throttle_bytes = 0;        ///< With more in all queues, a full one holds back its producers.
  std::size_t queue_memory_bytes = 0;    ///< With more in memory, what is added to a full queue goes to disk.
};

}  // namespace millrace::engine
