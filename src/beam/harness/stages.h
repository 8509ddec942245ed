#pragma once

#include <memory>

#include "beam/harness/node.h"

// A node for each kind of stage input.
namespace millrace::harness {

/// `is_splittable` says whether the runner knows the stage as a splittable DoFn.
std::unique_ptr<Node> make_stage_node(const NodeContext& context, const portable::Stage& stage, bool is_splittable);

std::unique_ptr<Node> make_foreign_node(const NodeContext& context, const portable::Stage& stage);
std::unique_ptr<Node> make_stateful_node(const NodeContext& context, const portable::Stage& stage);
std::unique_ptr<Node> make_restrictions_node(const NodeContext& context, const portable::Stage& stage,
                                             bool is_splittable);

}  // namespace millrace::harness
