#include "engine/lanes/view_lane.h"

#include <utility>

#include "state/batch_codec.h"

namespace millrace::engine {

ViewLane::ViewLane(const graph::Graph& graph, const graph::Step& step, Duration reader_lateness, bool keeps_input)
    : step_(step),
      logic_(*step.as<graph::View>().logic),
      windowing_(graph.collections[step.inputs.front()].windowing),
      reader_lateness_(reader_lateness),
      forgets_(is_windowed() && graph.collections[step.inputs.front()].unbounded),
      keeps_input_(keeps_input) {}

void ViewLane::absorb(stage::Batch& batch, LaneHost& host) {
  const Extent stored = keeps_input_ ? state::store_batch(batch, host.file()) : Extent{};
  const std::size_t row_bytes = batch.bytes() / batch.size();
  const bool is_refreshed = logic_.is_refreshed();
  ++batches_;
  for (std::size_t row = 0, end = 0; row < batch.size(); row = end) {
    const Window window = is_windowed() ? batch.stamps.windows()[row] : Window{};
    end = is_refreshed ? row + 1 : batch.stamps.window_run_end(row);
    if (!is_refreshed && has_passed(watermark_, window)) {
      host.drop_late(end - row);
      continue;
    }
    Building& view = windows_[window];
    if (is_refreshed) bytes_ -= std::exchange(view, {}).bytes;
    if (!view.builder) view.builder = logic_.make_builder();
    view.builder->add(batch.values, row, end);
    view.bytes += row_bytes * (end - row);
    bytes_ += row_bytes * (end - row);
    if (keeps_input_) view.input[batches_] = stored;
    if (is_refreshed) publish(window, view);
  }
}

void ViewLane::fire(LaneHost& host) {
  const Timestamp watermark = host.lane_watermark();
  // Even with no elements, so that a singleton that lacks one fails in its own name.
  if (!is_windowed() && has_passed(watermark, {}) && windows_.empty()) windows_[{}].builder = logic_.make_builder();
  for (auto each = windows_.lower_bound({kMinTimestamp, watermark_});
       each != windows_.end() && has_passed(watermark, each->first); ++each) {
    if (each->second.builder) publish(each->first, each->second);
  }
  if (forgets_) forget_unread(host.readers_watermark());
  const std::scoped_lock lock(mutex_);
  watermark_ = watermark;
}

void ViewLane::publish(const Window& window, Building& view) {
  std::shared_ptr<const void> contents = std::exchange(view.builder, nullptr)->finish();
  const std::scoped_lock lock(mutex_);
  published_[window].swap(contents);
}

void ViewLane::forget_unread(Timestamp readers_watermark) {
  while (!windows_.empty() && !windows_.begin()->second.builder &&
         windows_.begin()->first.max_timestamp() < readers_watermark - reader_lateness_) {
    const auto node = windows_.extract(windows_.begin());
    bytes_ -= node.mapped().bytes;
    const std::scoped_lock lock(mutex_);
    published_.erase(node.key());
  }
}

// It wants to hear of every watermark, since that makes windows ready that have no elements.
LaneStatus ViewLane::status() const { return {.pinned_bytes = bytes_, .schedule = {.event_time = watermark_}}; }

void ViewLane::begin_snapshot(StateSnapshot& into, SpillWriter&) {
  std::map<std::uint64_t, Extent> input;
  for (const auto& [window, view] : windows_) input.insert(view.input.begin(), view.input.end());
  for (const auto& [order, batch] : input) into.parts.push_back({0, batch});
}

Window ViewLane::side_window(const Window& main) const {
  return is_windowed() ? windowing_.window_fn->side_input_window(main).value_or(Window{}) : Window{};
}

bool ViewLane::is_ready(const Window& main) const {
  const Window window = side_window(main);
  const std::scoped_lock lock(mutex_);
  return has_passed(watermark_, window) || published_.contains(window);
}

std::shared_ptr<const void> ViewLane::contents(const Window& main) const {
  const Window window = side_window(main);
  const std::scoped_lock lock(mutex_);
  if (const auto found = published_.find(window); found != published_.end()) return found->second;
  if (!empty_) empty_ = logic_.make_builder()->finish();
  return empty_;
}

}  // namespace millrace::engine
