#include "engine/lanes/awaiting_lane.h"

#include <algorithm>
#include <utility>

#include "state/batch_codec.h"

namespace millrace::engine {

bool AwaitingLane::is_ready(const std::set<Window>& windows) const {
  return std::ranges::all_of(windows, [this](const Window& window) {
    return std::ranges::all_of(views_, [&window](const ViewLane* view) { return view->is_ready(window); });
  });
}

// The views of an expired window may be gone.
bool AwaitingLane::is_expired(const Window& window, const LaneHost& host) const {
  return input_.windowing.has_expired(window, host.lane_watermark()) &&
         std::ranges::any_of(views_, &ViewLane::is_windowed);
}

void AwaitingLane::absorb(stage::Batch& batch, LaneHost& host) {
  if (const Window window = batch.stamps.windows()[0];
      batch.stamps.window_run_end(0) == batch.size() && !is_expired(window, host))
    return pass_or_keep(std::move(batch), {window}, host);

  struct Part {
    std::vector<std::uint32_t> rows;
    std::set<Window> windows;
  };
  // In one line, a row goes with the latest window so far, which keeps the parts in the order of their rows.
  std::map<Window, Part> parts;
  for (std::size_t row = 0, end = 0; row < batch.size(); row = end) {
    const Window& window = batch.stamps.windows()[row];
    end = batch.stamps.window_run_end(row);
    if (is_expired(window, host)) {
      host.drop_late(end - row);
      continue;
    }
    Part& part = parts[has_one_line_ && !parts.empty() ? std::max(window, parts.rbegin()->first) : window];
    part.windows.insert(window);
    for (std::size_t each = row; each < end; ++each) part.rows.push_back(static_cast<std::uint32_t>(each));
  }
  for (auto& [window, part] : parts) {
    stage::Batch rows(*input_.type);
    rows.append_moved(batch, part.rows);
    pass_or_keep(std::move(rows), std::move(part.windows), host);
  }
}

void AwaitingLane::pass_or_keep(stage::Batch batch, std::set<Window> windows, LaneHost& host) {
  const Window line = has_one_line_ ? Window{} : *windows.begin();
  if (!lines_.contains(line) && is_ready(windows)) {
    // Elements that have been waiting go first, if they can go at all.
    if (lines_.empty() || !is_ready(lines_.begin()->second.front().windows)) return host.input().deliver(batch);
    has_more_ready_ = true;
  }
  const Timestamp earliest = batch.stamps.earliest_time();
  const bool can_spill = state::can_store(batch);
  QueuedBatch queued = QueuedBatch::of(std::move(batch));
  queued.origin = host.origin();
  if (can_spill) {
    bytes_ += queued.bytes;
  } else {
    pinned_bytes_ += queued.bytes;
  }
  holds_.insert(earliest);
  lines_[line].push_back({std::move(queued), std::move(windows), earliest, can_spill});
}

void AwaitingLane::fire(LaneHost& host) {
  constexpr std::size_t kBatchesPerTask = 16;
  const auto can_go = [this](const std::deque<Waiting>& line) {
    return !line.empty() && is_ready(line.front().windows);
  };
  const auto ready = std::ranges::find_if(lines_, [&](const auto& each) { return can_go(each.second); });
  has_more_ready_ = ready != lines_.end();
  if (!has_more_ready_) return;

  std::deque<Waiting>& line = ready->second;
  for (std::size_t sent = 0; sent < kBatchesPerTask && can_go(line); ++sent) {
    save(line.front(), host.file());
    const Waiting waiting = std::move(line.front());
    line.pop_front();
    holds_.erase(holds_.find(waiting.earliest));
    if (!waiting.can_spill) {
      pinned_bytes_ -= waiting.queued.bytes;
    } else if (waiting.queued.batch) {
      bytes_ -= waiting.queued.bytes;
    }
    stage::Batch batch = waiting.queued.unpack(*input_.type);
    host.set_origin(waiting.queued.origin);
    host.input().deliver(batch);
  }
  if (line.empty()) lines_.erase(ready);
}

void AwaitingLane::spill(SpillWriter& file) {
  // What will wait longest goes first.
  const std::size_t goal = bytes_ / 2;
  for (auto line = lines_.rbegin(); line != lines_.rend() && bytes_ > goal; ++line) {
    for (auto waiting = line->second.rbegin(); waiting != line->second.rend() && bytes_ > goal; ++waiting) {
      QueuedBatch& queued = waiting->queued;
      if (!queued.batch || !waiting->can_spill) continue;
      queued.store(file);
      queued.batch.reset();
      bytes_ -= queued.bytes;
    }
  }
}

LaneStatus AwaitingLane::status() const {
  constexpr std::size_t kBytesPerBatch = sizeof(Waiting) + (4 * detail::kNodeOverhead);
  return {.bytes = bytes_,
          .pinned_bytes = pinned_bytes_ + (holds_.size() * kBytesPerBatch),
          .schedule = {.hold = holds_.empty() ? kMaxTimestamp : *holds_.begin()},
          .has_ready_output = has_more_ready_,
          .is_snapshotting = !unsaved_.empty()};
}

void AwaitingLane::begin_snapshot(StateSnapshot& into, SpillWriter& file) {
  snapshot_ = &into;
  for (auto& [window, line] : lines_) {
    for (Waiting& waiting : line) {
      if (!waiting.queued.batch) {
        into.parts.push_back({0, waiting.queued.store(file)});
        continue;
      }
      waiting.unsaved_place = unsaved_.size();
      unsaved_.push_back({into.parts.size(), &waiting});
      into.parts.push_back({0, {}});
    }
  }
}

void AwaitingLane::write_snapshot(SpillWriter& file) {
  constexpr std::size_t kSliceBytes = std::size_t{256} << 10U;
  constexpr std::size_t kCostOfWrite = 4096;
  for (std::size_t work = 0; !unsaved_.empty() && work < kSliceBytes; unsaved_.pop_back()) {
    Waiting* const waiting = unsaved_.back().waiting;
    if (waiting == nullptr) continue;
    work += kCostOfWrite + waiting->queued.bytes;
    save(*waiting, file);
  }
}

void AwaitingLane::save(Waiting& waiting, SpillWriter& file) {
  if (!waiting.unsaved_place) return;
  Unsaved& unsaved = unsaved_[*waiting.unsaved_place];
  snapshot_->parts[unsaved.part].data = waiting.queued.store(file);
  unsaved.waiting = nullptr;
  waiting.unsaved_place.reset();
}

}  // namespace millrace::engine
