#pragma once

#include <cstdint>

namespace millrace {

/// Says whether a job is running, or how it ended.
enum class JobState : std::uint8_t {
  kRunning,
  kDone,
  kFailed,
  kCancelled,
  kStopped,   ///< It ended at a checkpoint, from which the next run goes on.
  kDrained,   ///< Its sources were stopped, and all its windows closed.
  kDetached,  ///< It goes on in a cluster, and this process no longer follows it.
};

}  // namespace millrace
