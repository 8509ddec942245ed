#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "engine/lanes/lane.h"
#include "millrace/stage/view.h"

namespace millrace::engine {

/// Builds a view for each window, and offers them to the steps that read them.
class ViewLane final : public Lane {
 public:
  /// With `keeps_input`, it keeps what its views were built from, for checkpoints.
  ViewLane(const graph::Graph& graph, const graph::Step& step, Duration reader_lateness, bool keeps_input);

  void absorb(stage::Batch& batch, LaneHost& host) override;
  void fire(LaneHost& host) override;
  void spill(SpillWriter&) override {}
  LaneStatus status() const override;
  void begin_snapshot(StateSnapshot& into, SpillWriter& file) override;

  // For an element in the window `main`. Thread-safe.
  bool is_ready(const Window& main) const;
  std::shared_ptr<const void> contents(const Window& main) const;

  bool is_windowed() const { return !step_.is_collected() && !windowing_.is_global(); }

 private:
  struct Building {
    std::unique_ptr<stage::ViewBuilder> builder;
    std::size_t bytes = 0;
    std::map<std::uint64_t, Extent> input;  // By order of arrival.
  };

  Window side_window(const Window& main) const;
  void publish(const Window& window, Building& view);
  void forget_unread(Timestamp readers_watermark);

  const graph::Step& step_;
  const stage::ViewLogic& logic_;
  const graph::Windowing& windowing_;
  Duration reader_lateness_;
  bool forgets_;
  bool keeps_input_;
  std::map<Window, Building> windows_;
  std::size_t bytes_ = 0;
  std::uint64_t batches_ = 0;

  mutable std::mutex mutex_;
  std::map<Window, std::shared_ptr<const void>> published_;
  mutable std::shared_ptr<const void> empty_;
  Timestamp watermark_ = kMinTimestamp;
};

}  // namespace millrace::engine
