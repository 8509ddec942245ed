#pragma once

#include <cstddef>
#include <optional>

#include "engine/plan/job_spec.h"
#include "engine/schedule/progress_tracker.h"
#include "millrace/stage/test_stream_script.h"

namespace millrace::engine {

/// Plays the job's TestStream, if it has one.
class ScriptPlayer {
 public:
  explicit ScriptPlayer(const JobSpec& spec);

  /// The processing time that the script has reached. Empty if there is no script.
  std::optional<Timestamp> time() const { return script_ != nullptr ? std::optional(time_) : std::nullopt; }

  /// Call it once all that came of the last event is done. A drain skips to the final watermark. Returns false if
  /// nothing was left to play.
  bool play_next(ProgressTracker& progress, bool is_draining);

 private:
  const stage::TestStreamScript* script_ = nullptr;
  StageId stage_ = 0;
  std::size_t played_ = 0;
  Timestamp time_{};
};

}  // namespace millrace::engine
