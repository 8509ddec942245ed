#pragma once

#include <memory>

#include "beam/harness/node.h"

namespace millrace::harness {

/// The node for any transform but a source. Throws for one that a Millrace pipeline does not have.
std::unique_ptr<Node> make_node(const NodeContext& context);

}  // namespace millrace::harness
