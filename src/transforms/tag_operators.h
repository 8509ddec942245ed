#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "millrace/stage/operator.h"
#include "millrace/stage/tagging.h"
#include "transforms/join_broadcast.h"

namespace millrace::detail {

/// A step that only tags its input.
std::shared_ptr<const stage::OperatorFactory> make_tag_step(std::shared_ptr<const stage::Tagger> tagger);

/// What the two steps that tag the sides of a bounded join know of each other.
struct JoinSides {
  JoinBroadcast broadcast;
  std::array<graph::StepId, 2> steps{};
};

/// A step that tags one side of a bounded join, and joins it to the other on a second output once that is broadcast.
std::shared_ptr<const stage::OperatorFactory> make_join_side_step(std::shared_ptr<JoinSides> sides, std::size_t side);

}  // namespace millrace::detail
