#pragma once

#include <optional>

#include "engine/lanes/lane.h"
#include "stage/async_calls.h"

namespace millrace::engine {

/// Keeps an asynchronous step's elements, and holds the watermark for them, until their calls are answered. A
/// checkpoint has the elements, and a job that resumes from it makes their calls again.
class AsyncLane final : public Lane {
 public:
  explicit AsyncLane(const stage::AsyncLogic& logic) : logic_(logic) {}

  void absorb(stage::Batch& batch, LaneHost& host) override;
  bool is_full() const override { return calls_ && calls_->is_full(); }
  void fire(LaneHost& host) override;
  void spill(SpillWriter&) override {}
  LaneStatus status() const override;
  void begin_snapshot(StateSnapshot& into, SpillWriter& file) override;

 private:
  const stage::AsyncLogic& logic_;
  std::optional<stage::AsyncCalls> calls_;
};

}  // namespace millrace::engine
