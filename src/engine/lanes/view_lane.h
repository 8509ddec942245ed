#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "engine/lanes/lane.h"
#include "engine/lanes/published_views.h"
#include "engine/lanes/view_log.h"
#include "engine/plan/budget.h"
#include "state/view_assembly.h"

namespace millrace::engine {

/// Builds a view for each window, and offers them to the steps that read them.
///
/// Views have a share of memory of their own, and one goes to disk as it is built if that share is full. So the lane
/// reports all its memory as pinned, and a view that fits never slows down because keyed state has grown.
class ViewLane final : public Lane {
 public:
  /// With `keeps_input`, it keeps what its views were built from, for checkpoints.
  ViewLane(const graph::Graph& graph, const graph::Step& step, Duration reader_lateness, bool keeps_input,
           const Budget& budget);

  void absorb(stage::Batch& batch, LaneHost& host) override;
  void fire(LaneHost& host) override;
  void spill(SpillWriter&) override {}
  LaneStatus status() const override;
  void begin_snapshot(StateSnapshot& into, SpillWriter& file) override;
  void write_snapshot(SpillWriter& file) override;

  // These two are for an element in the window `main`, and are thread-safe.
  bool is_ready(const Window& main) const { return published_.is_ready(side_window(main)); }
  std::shared_ptr<const void> contents(const Window& main) const { return published_.contents(side_window(main)); }

  bool is_windowed() const { return !step_.is_collected() && !windowing_.is_global(); }

 private:
  /// The latest pane of one window of a refreshed view.
  struct LatestPane {
    std::unique_ptr<state::ViewAssembly> assembly{};  ///< It is null once the pane is whole.
    std::unique_ptr<ViewLog> log{};
    bool has_more_pieces = false;  ///< The next piece is not the last.
  };

  Window side_window(const Window& main) const;
  Window window_of(const stage::Batch& batch, std::size_t row) const;

  void absorb_elements(stage::Batch& batch, LaneHost& host);
  void absorb_panes(stage::Batch& batch, SpillWriter& file);
  void absorb_piece(stage::Batch& batch, std::size_t row, SpillWriter& file);
  bool publish_closed_windows(SpillWriter& file);
  void forget_before(Timestamp time);
  void end_snapshot_if_stored();

  const graph::Step& step_;
  const stage::ViewLogic& logic_;
  const graph::Windowing& windowing_;
  Duration reader_lateness_;
  bool forgets_;
  bool keeps_input_;
  std::shared_ptr<state::ViewMemory> memory_;

  // A view that is not refreshed has the first three, and one that is has the last.
  std::map<Window, state::ViewAssembly> building_;
  std::size_t buffered_bytes_ = 0;  // This is at least what those have on its way to disk.
  ViewLog log_;
  std::map<Window, LatestPane> panes_;

  Timestamp closed_through_ = kMinTimestamp;     // Windows that this has passed take no more elements.
  Timestamp published_through_ = kMinTimestamp;  // It is behind while a large view is being sorted.
  PublishedViews published_;

  StateSnapshot* snapshot_ = nullptr;  // It is null unless one is being written.
  std::vector<std::shared_ptr<ViewLog::Segment>> snapshot_segments_;
  std::size_t next_segment_ = 0;
};

}  // namespace millrace::engine
