#include "engine/lanes/view_lane.h"

#include <algorithm>
#include <utility>

namespace millrace::engine {

ViewLane::ViewLane(const graph::Graph& graph, const graph::Step& step, Duration reader_lateness, bool keeps_input,
                   const Budget& budget)
    : step_(step),
      logic_(*step.as<graph::View>().logic),
      windowing_(graph.collections[step.inputs.front()].windowing),
      reader_lateness_(reader_lateness),
      forgets_(is_windowed() && graph.collections[step.inputs.front()].unbounded),
      keeps_input_(keeps_input),
      memory_(budget.view_memory),
      log_(memory_, step.id),
      published_(logic_, budget.workers) {}

Window ViewLane::side_window(const Window& main) const {
  return is_windowed() ? stage::side_input_window(windowing_, main) : Window{};
}

Window ViewLane::window_of(const stage::Batch& batch, std::size_t row) const {
  return is_windowed() ? batch.stamps.windows()[row] : Window{};
}

void ViewLane::absorb(stage::Batch& batch, LaneHost& host) {
  if (logic_.is_refreshed()) {
    absorb_panes(batch, host.file());
  } else {
    absorb_elements(batch, host);
  }
}

void ViewLane::absorb_elements(stage::Batch& batch, LaneHost& host) {
  // A restored batch is a whole segment of the log, and memory is checked only between slices.
  constexpr std::size_t kSliceRows = 1024;
  for (std::size_t row = 0, end = 0, run_end = 0; row < batch.size(); row = end) {
    if (row == run_end) run_end = batch.stamps.window_run_end(row);
    end = std::min(run_end, row + kSliceRows);
    const Window window = window_of(batch, row);
    if (has_passed(closed_through_, window)) {
      host.drop_late(end - row);
      continue;
    }
    if (keeps_input_) log_.add(batch, row, end, window, host.file());
    state::ViewAssembly& assembly = building_.try_emplace(window, step_, memory_).first->second;
    buffered_bytes_ -= std::min(buffered_bytes_, assembly.buffered_bytes());
    assembly.add(batch.values, row, end, host.file());
    buffered_bytes_ += assembly.buffered_bytes();
    if (buffered_bytes_ <= memory_->buffer_bytes()) continue;
    for (auto& [each_window, each] : building_) each.flush(host.file());
    buffered_bytes_ = 0;
  }
}

void ViewLane::absorb_panes(stage::Batch& batch, SpillWriter& file) {
  const detail::ElementType& type = batch.values.type();
  for (std::size_t row = 0; row < batch.size(); ++row) {
    if (!type.holds_paged_values(batch.values.at(row), 1)) {
      absorb_piece(batch, row, file);
      continue;
    }
    logic_.split_pane(batch.values, row, [&](stage::Values&& values) {
      stage::Batch piece(type);
      piece.values = std::move(values);
      piece.stamps.extend(1, batch.stamps[row]);
      absorb_piece(piece, 0, file);
    });
  }
}

void ViewLane::absorb_piece(stage::Batch& batch, std::size_t row, SpillWriter& file) {
  const Window window = window_of(batch, row);
  LatestPane& pane = panes_[window];
  if (!pane.assembly) {
    pane.assembly = std::make_unique<state::ViewAssembly>(step_, memory_);
    if (keeps_input_) pane.log = std::make_unique<ViewLog>(memory_, step_.id);
  }
  if (pane.log) pane.log->add(batch, row, row + 1, window, file);
  if (logic_.announces_piece(batch.values, row)) {
    pane.has_more_pieces = true;
    return;
  }
  pane.assembly->add(batch.values, row, row + 1, file);
  if (std::exchange(pane.has_more_pieces, false)) return;

  published_.publish(window, pane.assembly->finish(file));
  pane.assembly.reset();
  if (pane.log && memory_->is_exceeded_by(step_.id)) pane.log->flush(file);
}

void ViewLane::fire(LaneHost& host) {
  const Timestamp watermark = std::max(closed_through_, host.lane_watermark());
  const bool closes_only_window = !is_windowed() && has_passed(watermark, {}) && !has_passed(closed_through_, {});
  // It is built even with no elements, so that a singleton that lacks one fails in its own name.
  if (closes_only_window && panes_.empty()) building_.try_emplace({}, step_, memory_);
  closed_through_ = watermark;
  if (!publish_closed_windows(host.file())) return;

  published_through_ = watermark;
  published_.advance_watermark(watermark);
  if (forgets_) forget_before(host.readers_watermark() - reader_lateness_);
}

/// Returns false if there is more to do, since sorting a view on disk takes many slices.
bool ViewLane::publish_closed_windows(SpillWriter& file) {
  while (!building_.empty() && has_passed(closed_through_, building_.begin()->first)) {
    auto& [window, assembly] = *building_.begin();
    buffered_bytes_ -= std::min(buffered_bytes_, assembly.buffered_bytes());
    std::shared_ptr<const state::FinishedView> view = assembly.finish_some(file);
    if (!view) return false;
    published_.publish(window, std::move(view));
    building_.erase(building_.begin());
  }
  return true;
}

void ViewLane::forget_before(Timestamp time) {
  while (!panes_.empty() && panes_.begin()->first.max_timestamp() < time && !panes_.begin()->second.assembly)
    panes_.erase(panes_.begin());
  log_.forget_before(std::min(time, published_through_));
  published_.forget_before(time);
}

LaneStatus ViewLane::status() const {
  // It wants to hear of every watermark, since that makes windows ready that have no elements.
  return {.pinned_bytes = memory_->bytes_of(step_.id),
          .schedule = {.event_time = published_through_},
          .has_ready_output = published_through_ < closed_through_,
          .is_snapshotting = snapshot_ != nullptr};
}

void ViewLane::begin_snapshot(StateSnapshot& into, SpillWriter&) {
  snapshot_ = &into;
  log_.freeze(snapshot_segments_);
  for (auto& [window, pane] : panes_) {
    if (pane.log) pane.log->freeze(snapshot_segments_);
  }
  end_snapshot_if_stored();
}

void ViewLane::write_snapshot(SpillWriter& file) {
  if (snapshot_ == nullptr) return;
  snapshot_segments_[next_segment_]->store(file);
  end_snapshot_if_stored();
}

void ViewLane::end_snapshot_if_stored() {
  for (; next_segment_ < snapshot_segments_.size(); ++next_segment_) {
    const ViewLog::Segment& segment = *snapshot_segments_[next_segment_];
    if (!segment.is_stored()) return;
    snapshot_->parts.push_back({0, segment.stored});
  }
  snapshot_ = nullptr;
  snapshot_segments_.clear();
  next_segment_ = 0;
}

}  // namespace millrace::engine
