#include "engine/lanes/session_sweep.h"

#include <algorithm>
#include <array>

#include "state/spilled_runs.h"

namespace millrace::engine {

bool SessionSweep::can_merge(const graph::Windowing& windowing) {
  return windowing.merging() == graph::WindowFn::Merging::kOverlapping && windowing.window_fn->standard() &&
         !windowing.trigger.may_fire_early() && windowing.timestamp_combiner == TimestampCombiner::kEndOfWindow;
}

void SessionSweep::emit(std::span<stage::Batch> chunks, stage::Outlet& out) {
  if (!grouper_) grouper_ = logic_.make_grouper();
  state::RowGrouper& by_key = by_key_ ? *by_key_ : by_key_.emplace(logic_.keys(), pair_type_.size);
  windows_.clear();
  for (stage::Batch& chunk : chunks) {
    by_key.add(chunk.values.at(0), chunk.size());
    const stage::Column<Window>& windows = chunk.stamps.windows();
    for (std::size_t row = 0; row < chunk.size(); ++row) windows_.push_back({windows[row].start, windows[row].end});
  }

  by_key.group([&](const stage::RowGroups& keys, std::span<const std::uint32_t> numbers) {
    std::size_t row = 0;
    for (const std::uint32_t end : keys.ends) {
      rows_of_key_.clear();
      for (; row < end; ++row) rows_of_key_.push_back({windows_[numbers[row]], keys.rows[row]});
      emit_sessions_of_key(out);
    }
  });
}

void SessionSweep::emit_sessions_of_key(stage::Outlet& out) {
  std::ranges::sort(rows_of_key_, {}, [](const Row& row) { return row.window.start; });
  for (auto row = rows_of_key_.begin(); row != rows_of_key_.end();) {
    Window session{row->window.start, row->window.end};
    session_.clear();
    for (; row != rows_of_key_.end() && row->window.start < session.end; ++row) {
      session.end = std::max(session.end, row->window.end);
      session_.push_back(row->pair);
    }
    out.set_stamp(state::on_time_stamp(session));
    const std::array ends{static_cast<std::uint32_t>(session_.size())};
    grouper_->emit_groups({session_, ends}, out);
  }
}

void SessionSweep::release_memory() {
  by_key_.reset();
  windows_ = std::vector<Interval>();
  rows_of_key_ = std::vector<Row>();
  session_ = std::vector<void*>();
}

}  // namespace millrace::engine
