#include "engine/schedule/script_player.h"

#include <algorithm>
#include <utility>

namespace millrace::engine {

ScriptPlayer::ScriptPlayer(const JobSpec& spec) {
  for (StageId id = 0; id < spec.plan().stages.size(); ++id) {
    if (!spec.head_of(id).is<graph::TestStream>()) continue;
    script_ = spec.head_of(id).as<graph::TestStream>().script.get();
    stage_ = id;
  }
}

bool ScriptPlayer::play_next(ProgressTracker& progress, bool is_draining) {
  if (script_ == nullptr || played_ > script_->events.size()) return false;
  for (StageId id = 0; id < progress.size(); ++id) {
    // The pipeline has not settled while a call is unanswered.
    if (progress[id].plan.root == Root::kAsync && progress[id].lanes.earliest().hold != kMaxTimestamp) return false;
  }
  if (is_draining) played_ = script_->events.size();
  const stage::TestStreamScript::Event last{.watermark = kMaxTimestamp};
  const auto& event = played_ < script_->events.size() ? script_->events[played_] : last;
  ++played_;

  time_ += event.clock_advance;
  if (event.watermark) progress.raise_port(stage_, 0, std::min(*event.watermark, kMaxTimestamp));
  if (event.elements) {
    stage::Batch batch = event.elements();
    if (!batch.empty()) progress[stage_].queues.push(0, QueuedBatch::of(std::move(batch)));
  }
  // Any stage may have a timer that the clock has reached.
  progress.mark_all();
  return true;
}

}  // namespace millrace::engine
