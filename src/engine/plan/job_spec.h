#pragma once

#include <memory>
#include <utility>

#include "engine/plan/budget.h"
#include "engine/plan/plan.h"
#include "millrace/graph/graph.h"
#include "millrace/options/pipeline_options.h"

namespace millrace::engine {

/// What a job is to run, and with what. Nothing in it changes, so any thread may read it.
class JobSpec {
 public:
  JobSpec(std::shared_ptr<const graph::Graph> graph, Plan plan, PipelineOptions options)
      : graph_(std::move(graph)),
        options_(std::move(options)),
        plan_(std::move(plan)),
        budget_(options_, *graph_, plan_) {}

  const graph::Graph& graph() const { return *graph_; }
  const PipelineOptions& options() const { return options_; }
  const Plan& plan() const { return plan_; }
  const Budget& budget() const { return budget_; }

  const PlannedStage& stage(StageId id) const { return plan_.stages[id]; }
  const graph::Step& head_of(StageId id) const { return graph_->steps[plan_.stages[id].head]; }
  bool takes_checkpoints() const { return !options_.checkpoint_dir.empty(); }

  /// Whether batches and tasks are kept short in time, because live input or a checkpoint may be waiting for them. A
  /// script's bundles stay whole, so that a test's result does not depend on the machine.
  bool is_paced() const { return (plan_.streaming || takes_checkpoints()) && !plan_.is_scripted; }

 private:
  std::shared_ptr<const graph::Graph> graph_;
  PipelineOptions options_;
  Plan plan_;
  Budget budget_;
};

}  // namespace millrace::engine
