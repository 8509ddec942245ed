#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "engine/schedule/stage_progress.h"

namespace millrace::engine {

/// Whether a stage's steps may be given more input.
enum class Flow : std::uint8_t {
  kFree,
  kThrottled,  ///< A queue that it feeds is full, and is being drained.
  kStalled,    ///< It awaits a side input, or feeds a full queue that cannot be drained until one is ready.
};

enum class Pressure : std::uint8_t {
  kIgnored,  ///< As while a checkpoint waits for queues to empty.
  kByTime,   ///< Only a queue that will take long holds back its producers.
  kBySize,   ///< A large one does too.
};

/// Sets `flows`, by stage. A stage that some awaited side input depends on is never stalled by a queue, which spills
/// instead; so some stage can always run.
void assess_flow(const Plan& plan, const std::deque<StageProgress>& stages, Pressure pressure,
                 std::vector<Flow>& flows);

}  // namespace millrace::engine
