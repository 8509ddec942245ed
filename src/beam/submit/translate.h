#pragma once

#include <string>
#include <vector>

#include "beam/portable/beam.h"
#include "beam/portable/program.h"

namespace millrace::submit {

/// What ties a submission to the state of an earlier one.
struct Continuity {
  /// Each step's lasting name, by its id. All that a runner knows the step's state by is made from that name alone.
  std::vector<std::string> names;

  CheckpointInfo run{};
};

/// Names that do not change when steps are added, unless only a counter tells a step from another.
std::vector<std::string> lasting_names(const graph::Graph& graph);

/// Whether a step with stable input runs in the same task as the launcher's operator that holds its input.
inline bool is_chained_to_hold(const graph::Step& step) {
  return step.keyed_logic() == nullptr && step.side_inputs.empty() && !step.is_splittable();
}

/// The program must have passed `refuse_unsupported`.
model::Pipeline translate(const portable::Program& program, const model::Environment& environment,
                          const Continuity& continuity);

/// The same, for a job that takes up no state.
inline model::Pipeline translate(const portable::Program& program, const model::Environment& environment) {
  // The id tells sinks that work may be repeated. It is the same in each submission, since Dataflow can update a job.
  const CheckpointInfo run{.job_id = program.target().commits() ? 1U : 0U};
  return translate(program, environment, {lasting_names(program.graph()), run});
}

}  // namespace millrace::submit
