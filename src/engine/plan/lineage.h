#pragma once

#include <set>
#include <string>

#include "engine/plan/plan.h"

// Which stages' state is made from which stages' output.
namespace millrace::engine {

/// The stage and all that its elements reach, other than as a side input.
std::set<StageId> downstream_of(const Plan& plan, StageId stage);

/// The impulses from which the stage's elements come, other than through a side input.
std::set<StageId> impulses_of(const graph::Graph& graph, const Plan& plan, StageId stage);

/// The bounded stages that are joined to this bounded one, by elements or side inputs, in either direction. None of
/// them can be computed again unless all are.
std::set<StageId> bounded_part_of(const graph::Graph& graph, const Plan& plan, StageId stage);

/// The name by which users know the source that starts at an impulse with this stored name.
std::string source_name(const std::string& impulse);

}  // namespace millrace::engine
