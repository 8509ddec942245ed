#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "engine/lanes/queued_batch.h"
#include "engine/schedule/job_clock.h"
#include "millrace/base/signal.h"

namespace millrace::engine {

/// Hears that a waiting restriction's source has input. Thread-safe.
class InputListener final : public Signal::Listener {
 public:
  explicit InputListener(std::function<void()> tell_scheduler) : tell_scheduler_(std::move(tell_scheduler)) {}

  void on_signal() override {
    has_input_ = true;
    tell_scheduler_();
  }
  bool has_input() const { return has_input_; }

 private:
  std::function<void()> tell_scheduler_;
  std::atomic<bool> has_input_ = false;
};

/// The rest of a restriction, and when it should run. Its batch's watermark is held meanwhile.
struct Residual {
  QueuedBatch batch;
  SteadyTime ready_at{};
  std::shared_ptr<InputListener> listener{};  ///< It makes the restriction ready sooner. It may be null.
};

/// A source's restrictions between their turns.
class ParkedRestrictions {
 public:
  using IsHeldBack = std::function<bool(Origin)>;

  void add(Residual residual);

  /// For one that has had its last turn in this run.
  void retire(QueuedBatch batch);

  /// When the first that is not held back is ready, which is `now` if one is ready already.
  SteadyTime next_ready(SteadyTime now, const IsHeldBack& is_held_back) const;

  /// Removes one that is ready; or any, if `at_once`. The one furthest behind in event time comes first, since what the
  /// others read ahead of it can only pile up as state.
  std::optional<QueuedBatch> take(bool at_once, SteadyTime now, const IsHeldBack& is_held_back);

  /// The earliest watermark. Retired restrictions count unless the job is draining.
  Timestamp hold(bool is_draining) const {
    return is_draining ? waiting_hold_ : std::min(waiting_hold_, retired_hold_);
  }

  void store_all(SpillWriter& file, std::vector<Extent>& into);

 private:
  std::deque<Residual> waiting_;
  std::vector<QueuedBatch> retired_;
  Timestamp waiting_hold_ = kMaxTimestamp;
  Timestamp retired_hold_ = kMaxTimestamp;
};

}  // namespace millrace::engine
