#include "engine/engine.h"

#include <utility>

namespace millrace::engine {

Engine::Engine(std::shared_ptr<const graph::Graph> graph, Plan plan, PipelineOptions options, JobClock& clock,
               TaskChooser* chooser)
    : spec_(std::move(graph), std::move(plan), std::move(options)),
      clock_(clock),
      scheduler_(spec_, queues_, clock, chooser) {
  if (!spec_.takes_checkpoints()) return;
  if (leases_.empty()) {
    open_checkpoints();
  } else {
    // A standby cannot open the folder yet, but should hear now of what it would be refused for.
    catalog_state(spec_.graph(), spec_.plan(), spec_.options());
  }
}

Checkpointer& Engine::open_checkpoints() {
  if (checkpointer_) return *checkpointer_;
  return checkpointer_.emplace(RestoredParts{saved_parts(), counters_, joining_sources_, interruptions_}, clock_,
                               leases_, checkpoint_info_);
}

bool Engine::start() {
  if (!spec_.takes_checkpoints()) {
    fire_impulses(saved_parts(), {});
    scheduler_.start(0, {}, lanes_.statuses());
    return true;
  }
  try {
    open_checkpoints().resume_job();
  } catch (const std::exception&) {
    if (interruptions_.should_abandon_restore()) return false;
    throw;
  }
  return true;
}

CommitLoop Engine::make_commit_loop() {
  return CommitLoop({spec_, clock_, queues_, scheduler_, callbacks_, joining_sources_, leases_, savepoints_,
                     checkpointer_ ? &*checkpointer_ : nullptr});
}

void Engine::commit_the_end() {
  if (checkpointer_) checkpointer_->finish();
  runner::run_callbacks(callbacks_.take_last_finalizers(), "finalize a bundle", spec_.options());
}

void Engine::release() {
  lanes_.release(!scheduler_.stopped() && !failures_.error());
  scheduler_.discard_parked();
  queues_.clear();
  callbacks_.take_last_finalizers();
  if (const Callbacks cleanups = callbacks_.take_cleanups(); scheduler_.stopped())
    runner::run_callbacks(cleanups, "clean up", spec_.options());
  runner::run_callbacks(spec_.graph().end_handlers, "clean up", spec_.options());
  counters_.warn_of_unread_failures();
}

void Engine::unlock() {
  checkpointer_.reset();
  leases_.release();
}

runner::JobStatus Engine::status() const {
  runner::JobStatus status;
  status.metrics = counters_.metrics(&status.histograms);
  scheduler_.report(status);
  counters_.report(status);
  return status;
}

}  // namespace millrace::engine
