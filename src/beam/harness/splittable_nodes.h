#pragma once

#include <memory>

#include "beam/harness/node.h"

namespace millrace::harness {

/// The node for one of the transforms into which a runner expands a splittable DoFn, or null for any other transform.
std::unique_ptr<Node> make_splittable_node(const NodeContext& context);

}  // namespace millrace::harness
