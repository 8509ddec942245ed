#include "engine/lanes/deferring_lane.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "state/batch_codec.h"

namespace millrace::engine {
namespace {

/// A key's entry takes about as much memory as this many rows.
constexpr double kRowsWorthAnEntry = 16;

/// A lane's state of this size is still in the cache.
constexpr std::size_t kCachedStateBytes = std::size_t{512} << 10U;

constexpr std::size_t kChunksPerFiring = 4;
constexpr std::size_t kBytesPerStoredChunk = 200;

}  // namespace

bool DeferringLane::can_run(const graph::Graph& graph, const graph::Step& step) {
  const graph::Collection& input = graph.collections[step.inputs.front()];
  if (input.unbounded || input.type->coder == nullptr) return false;
  if (step.is<graph::GroupByKey>()) return SessionSweep::can_merge(input.windowing);
  return !step.keyed_logic()->has_processing_timers();
}

DeferringLane::DeferringLane(const graph::Graph& graph, const graph::Step& step, const state::SpillLimits& limits)
    : keys_(step.keyed_logic()->keys()),
      type_(*graph.collections[step.inputs.front()].type),
      limits_(limits),
      keyed_(*step.keyed_logic(), limits),
      is_deferring_(step.is<graph::GroupByKey>()) {
  if (step.is<graph::GroupByKey>()) sessions_.emplace(*step.as<graph::GroupByKey>().grouping, type_);
}

void DeferringLane::absorb(stage::Batch& pairs, LaneHost& host) {
  if (!should_defer(pairs)) {
    // A key's earlier rows go first.
    while (!groups_.empty()) hand_over_some(groups_.begin(), host);
    return pass_on(pairs, host);
  }
  sorter_.sort(keys_, pairs.values);
  for (std::size_t id = sorter_.lowest_group(); id < sorter_.end_group(); ++id) {
    const std::span<const std::uint32_t> rows = sorter_.rows(id, id + 1);
    if (rows.empty()) continue;
    Deferred& group = groups_[static_cast<std::uint32_t>(id)];
    group.log.append(pairs, rows, sorter_.hashes());
    if (!sessions_ && group.log.repeats_keys(kRowsWorthAnEntry)) group.is_handed_over = true;
  }
}

bool DeferringLane::should_defer(const stage::Batch& pairs) {
  if (!state::can_store(pairs)) has_met_unstorable_rows_ = true;
  if (!is_deferring_) is_deferring_ = keyed_.status().bytes > std::min(kCachedStateBytes, limits_.resident_group_bytes);
  return is_deferring_ && !has_met_unstorable_rows_;
}

/// The keyed lane sees no watermark until the end, since some of a key's rows may still be here.
void DeferringLane::pass_on(stage::Batch& pairs, LaneHost& host, KeyedLane::Rows rows) {
  const Timestamp watermark = host.lane_watermark();
  host.set_lane_watermark(kMinTimestamp);
  keyed_.absorb(pairs, host, rows);
  host.set_lane_watermark(watermark);
}

stage::Batch DeferringLane::take_oldest(Deferred& rows) const {
  if (rows.stored.empty()) return rows.log.take_chunk();
  stage::Batch batch = state::load_batch(rows.stored.front(), type_);
  rows.stored.pop_front();
  return batch;
}

void DeferringLane::hand_over_some(Groups::iterator group, LaneHost& host) {
  Deferred& rows = group->second;
  rows.is_handed_over = true;
  for (std::size_t count = 0; count < kChunksPerFiring && !rows.empty(); ++count) {
    stage::Batch batch = take_oldest(rows);
    pass_on(batch, host);
  }
  if (rows.empty()) groups_.erase(group);
}

void DeferringLane::fire(LaneHost& host) {
  const auto handed_over = std::ranges::find_if(groups_, [](const auto& each) { return each.second.is_handed_over; });
  if (handed_over != groups_.end()) return hand_over_some(handed_over, host);
  if (host.lane_watermark() != kMaxTimestamp) return;

  // The keyed lane finishes its first group, which must have had all its rows.
  const std::optional<std::uint32_t> begun = keyed_.first_group();
  if (groups_.empty() || (begun && *begun < groups_.begin()->first)) return keyed_.fire(host);
  Deferred& rows = groups_.begin()->second;
  if (rows.stored_bytes + rows.log.bytes() > limits_.cell_bytes / 2) return hand_over_some(groups_.begin(), host);

  std::vector<stage::Batch> chunks;
  while (!rows.empty()) chunks.push_back(take_oldest(rows));
  groups_.erase(groups_.begin());
  if (sessions_) {
    sessions_->emit(chunks, *host.keyed_operator().outputs().front());
    if (groups_.empty()) sessions_->release_memory();
  } else {
    finish_key_by_key(chunks, host);
  }
}

/// Gives the keyed lane all the rows of a few keys at a time, and has it finish those keys at once. So their entries
/// come and go while they are in the cache.
void DeferringLane::finish_key_by_key(std::span<stage::Batch> chunks, LaneHost& host) {
  constexpr std::size_t kRowsAtOnce = 256;
  state::RowGrouper by_key(keys_, type_.size);
  std::vector<std::pair<stage::Batch*, std::size_t>> places;
  for (stage::Batch& chunk : chunks) {
    by_key.add(chunk.values.at(0), chunk.size());
    for (std::size_t row = 0; row < chunk.size(); ++row) places.emplace_back(&chunk, row);
  }

  stage::Batch batch(type_);
  const auto pass_on_batch = [&](KeyedLane::Rows rows) {
    if (!batch.empty()) pass_on(batch, host, rows);
    batch.clear();
  };
  by_key.group([&](const stage::RowGroups& keys, std::span<const std::uint32_t> numbers) {
    std::size_t each = 0;
    for (const std::uint32_t end : keys.ends) {
      if (batch.size() + (end - each) > kRowsAtOnce) pass_on_batch(KeyedLane::Rows::kLastOfTheirKeys);
      for (; each < end; ++each) {
        if (batch.size() == kRowsAtOnce) pass_on_batch(KeyedLane::Rows::kMoreMayCome);
        const auto [chunk, row] = places[numbers[each]];
        batch.values.append_moved(chunk->values, row, 1);
        batch.stamps.append(chunk->stamps, row, 1);
      }
    }
  });
  pass_on_batch(KeyedLane::Rows::kLastOfTheirKeys);
}

void DeferringLane::spill(SpillWriter& file) {
  const auto bytes_of = [](const auto& each) { return each.second.log.bytes(); };
  std::size_t logged = 0;
  for (const auto& each : groups_) logged += bytes_of(each);
  if (logged == 0 || 4 * logged < keyed_.status().bytes) return keyed_.spill(file);

  const std::size_t target = std::min(logged / 2, 4 * limits_.slice_units);
  for (std::size_t freed = 0; freed <= target && freed < logged;) {
    Deferred& largest = std::ranges::max_element(groups_, {}, bytes_of)->second;
    const std::size_t before = largest.log.bytes();
    store(largest, file);
    freed += before - largest.log.bytes();
  }
}

/// Small chunks share an extent, since each takes some memory for as long as it is on disk.
void DeferringLane::store(Deferred& rows, SpillWriter& file) {
  constexpr std::size_t kExtentBytes = std::size_t{128} << 10U;
  const std::size_t before = rows.log.bytes();
  Encoder out;
  while (!rows.log.empty() && before - rows.log.bytes() < kExtentBytes) {
    const stage::Batch chunk = rows.log.take_chunk();
    state::encode_rows(chunk, 0, chunk.size(), out);
  }
  file.append(out.bytes());
  rows.stored.push_back(file.finish());
  rows.stored_bytes += before - rows.log.bytes();
}

LaneStatus DeferringLane::status() const {
  LaneStatus status = keyed_.status();
  for (const auto& [id, rows] : groups_) {
    status.bytes += rows.log.bytes();
    status.pinned_bytes += rows.stored.size() * kBytesPerStoredChunk;
    status.has_ready_output |= rows.is_handed_over;
  }
  status.schedule = {};
  if (!groups_.empty() || keyed_.first_group())
    status.schedule = {.event_time = kMaxTimestamp - Duration(1), .hold = kMinTimestamp};
  return status;
}

void DeferringLane::begin_snapshot(StateSnapshot&, SpillWriter&) {
  throw std::logic_error("a lane that defers its rows cannot be saved");
}

void DeferringLane::restore(const StateSnapshot::Part&, const stage::Evolutions&, SpillWriter&) {
  throw std::logic_error("a lane that defers its rows cannot be restored");
}

}  // namespace millrace::engine
