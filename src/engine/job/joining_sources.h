#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/schedule/scheduler.h"
#include "millrace/base/mutex.h"

namespace millrace::engine {

/// Sources that were added to a running job, and are still behind the watermark that it had reached without them. Their
/// elements can be late through no fault of their own, so until they catch up, a late element after them fails the job
/// rather than being dropped. Thread-safe.
class JoiningSources {
 public:
  JoiningSources(const graph::Graph& graph, const Plan& plan) : graph_(graph), plan_(plan) {}

  void add(StageId source, Timestamp job_watermark);

  bool empty() const;

  /// The pause must have emptied the queues, so that none of a source's earlier elements is still on its way.
  void forget_caught_up(const PausedJob& paused);

  /// The error for a late element at this step; empty if it may be dropped.
  std::optional<PipelineError> refuse_late(graph::StepId step) const;

 private:
  struct Source {
    StageId stage;
    Timestamp job_watermark;
    std::set<graph::StepId> steps_fed{};
  };

  const graph::Graph& graph_;
  const Plan& plan_;
  mutable detail::Mutex mutex_;
  std::vector<Source> sources_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::engine
