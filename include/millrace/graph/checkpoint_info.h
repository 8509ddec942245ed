#pragma once

#include <cstdint>

namespace millrace {

/// Where a run stands among a job's checkpoints, for sources and sinks that must neither lose nor repeat.
struct CheckpointInfo {
  std::uint64_t job_id = 0;      ///< The same in every run of the job; 0 if it takes no checkpoints.
  std::uint64_t resumed = 0;     ///< The checkpoint that this run started from.
  std::uint64_t next = 0;        ///< The checkpoint that will include the present call.
  std::uint64_t generation = 0;  ///< How often the job has been drained. A drain closes windows that may open again.
  bool is_last_turn = false;     ///< The job is stopping or draining, and will not call this source again.

  /// The number of the job's run. It grows with each drain, and each `--start_from`.
  std::uint64_t run = 1;

  /// The job has been rolled back, and has taken no checkpoint since. So what a source has told the outside world of
  /// its position may be ahead of the state.
  bool has_gone_back = false;
};

}  // namespace millrace
