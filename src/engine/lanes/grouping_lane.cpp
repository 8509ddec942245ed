#include "engine/lanes/grouping_lane.h"

#include <algorithm>
#include <string>
#include <utility>

namespace millrace::engine {
namespace {

using state::ResidentWindows;

/// A checkpoint lists every run, so it keeps them fewer than spilling would.
constexpr std::size_t kCheckpointFanIn = 8;

/// All the key groups' tables of this size together are a few megabytes.
constexpr std::size_t kKeysThatStayCached = 512;

/// A combine's log takes at most about this many times the memory that its keys need.
constexpr double kRepeatsWorthMerging = 3;

/// Returns the time that the watermark must pass for a window with this end.
Timestamp due_after(Timestamp end) { return end == kNoTime ? kNoTime : std::min(end, kMaxTimestamp) - Duration(1); }

/// Acts as `lower_bound`. Sliding windows come one after another, forwards or backwards, and a search would miss the
/// cache.
ResidentWindows::Tables::iterator find_near(ResidentWindows::Tables& tables,
                                            const std::optional<ResidentWindows::Tables::iterator>& near,
                                            const Window& window) {
  if (!near) return tables.lower_bound(window);
  if ((*near)->first == window) return *near;
  if ((*near)->first < window) {
    const auto next = std::next(*near);
    return next == tables.end() || next->first >= window ? next : tables.lower_bound(window);
  }
  if (*near == tables.begin()) return *near;
  const auto previous = std::prev(*near);
  if (previous->first == window) return previous;
  return previous->first < window ? *near : tables.lower_bound(window);
}

void prefetch_fields(const stage::GroupTable& table) {
  for (const int offset : {0, 64, 96}) __builtin_prefetch(reinterpret_cast<const char*>(&table) + offset);
}

/// A table's entries can be fetched only once its fields have arrived, so those are fetched one table earlier.
void prefetch_first_tables(const ResidentWindows::Tables& tables) {
  if (!tables.empty()) tables.begin()->second->prefetch();
  if (tables.size() > 1) prefetch_fields(*std::next(tables.begin())->second);
}

}  // namespace

std::size_t GroupingLane::KeyGroup::bytes() const {
  std::size_t total = resident.bytes;
  for (const std::unique_ptr<state::FrozenWindows>& each : frozen) total += each->bytes();
  return total;
}

Timestamp GroupingLane::KeyGroup::earliest_end() const {
  Timestamp earliest = std::min(resident.earliest_end(), spilled.earliest());
  for (const std::unique_ptr<state::FrozenWindows>& each : frozen) earliest = std::min(earliest, each->earliest_end());
  return earliest;
}

stage::Grouper& GroupingLane::grouper() {
  if (!grouper_) grouper_ = logic_.make_grouper();
  return *grouper_;
}

GroupingLane::KeyGroup& GroupingLane::group_of(std::size_t id) {
  return groups_.try_emplace(id, static_cast<std::uint32_t>(id), policy_, limits_.page_bytes).first->second;
}

void GroupingLane::absorb(stage::Batch& pairs, LaneHost& host) {
  const stage::Column<Window>& windows = pairs.stamps.windows();
  const Timestamp watermark = host.lane_watermark();
  sorter_.sort(logic_.keys(), pairs.values);
  table_rows_.clear();
  for (std::size_t id = sorter_.lowest_group(); id < sorter_.end_group(); ++id) {
    KeyGroup* group = nullptr;
    for (std::span<const std::uint32_t> rows = sorter_.rows(id, id + 1); !rows.empty();) {
      const Window& window = windows[rows.front()];
      std::size_t count = windows.is_shared() ? rows.size() : 1;
      while (count < rows.size() && windows[rows[count]] == window) ++count;
      if (has_passed(watermark, window)) {
        host.drop_late(count);
      } else {
        if (group == nullptr) group = &group_of(id);
        add_rows(*group, pairs, rows.first(count), window);
      }
      rows = rows.subspan(count);
    }
  }
  fill_tables(pairs);
}

void GroupingLane::add_rows(KeyGroup& group, stage::Batch& pairs, std::span<const std::uint32_t> rows,
                            const Window& window) {
  if (!merges_values_ && window.end <= group.latest_frozen_end) return encode_rows(group, pairs, rows, window);
  stage::GroupTable& table = table_of(group, window);
  if (!window.is_global() || (merges_values_ && table.size() < kKeysThatStayCached)) {
    table_rows_.push_back({&group, &table, rows});
    prefetch_fields(table);
    return;
  }
  ResidentWindows& resident = group.resident;
  resident.bytes -= resident.log.bytes();
  resident.log.append(pairs, rows, sorter_.hashes());
  resident.bytes += resident.log.bytes();
  if (merges_values_ && resident.log.repeats_keys(kRepeatsWorthMerging)) add_log_to_table(resident);
}

void GroupingLane::add_log_to_table(ResidentWindows& resident) const {
  while (!resident.log.empty()) resident.add_chunk_to_table(logic_.keys());
  resident.log = state::RowLog();
}

// All the tables are found first, since with many windows each has only a row or two, and misses the cache.
void GroupingLane::fill_tables(stage::Batch& pairs) {
  constexpr std::size_t kStride = 6;
  const auto first_hash = [this](std::size_t i) { return sorter_.hashes()[table_rows_[i].rows.front()]; };
  for (std::size_t i = 0; i < table_rows_.size(); ++i) {
    if (const std::size_t far = i + (3 * kStride); far < table_rows_.size())
      __builtin_prefetch(&table_rows_[far].table->index().home(first_hash(far)));
    if (const std::size_t nearer = i + (2 * kStride); nearer < table_rows_.size())
      table_rows_[nearer].table->prefetch_entry(first_hash(nearer));
    if (const std::size_t near = i + kStride; near < table_rows_.size())
      table_rows_[near].table->prefetch_values(first_hash(near));
    const auto& [group, table, rows] = table_rows_[i];
    group->resident.bytes -= table->bytes();
    table->add(pairs.values, rows, sorter_.hashes());
    group->resident.bytes += table->bytes();
  }
}

void GroupingLane::encode_rows(KeyGroup& group, stage::Batch& pairs, std::span<const std::uint32_t> rows,
                               const Window& window) {
  const auto [place, is_new] = group.resident.encoded.try_emplace(window);
  state::EncodedPairs& encoded = place->second;
  if (!is_new) group.resident.bytes -= ResidentWindows::bytes_of(encoded);
  for (const std::uint32_t row : rows) {
    scratch_.clear();
    logic_.keys().encode_key(pairs.values, row, scratch_);
    const std::size_t key_size = scratch_.size();
    logic_.encode_value(pairs.values, row, scratch_);
    encoded.add(sorter_.hashes()[row], key_size, scratch_.bytes());
  }
  group.resident.bytes += ResidentWindows::bytes_of(encoded);
}

stage::GroupTable& GroupingLane::table_of(KeyGroup& group, const Window& window) {
  Tables& tables = group.resident.tables;
  auto place = find_near(tables, group.last_used, window);
  if (place != tables.end() && place->first == window) {
    group.last_used = place;
    return *place->second;
  }
  if (spares_.empty()) {
    place = tables.emplace_hint(place, window, grouper().make_table());
  } else {
    spare_bytes_ -= ResidentWindows::bytes_of(*spares_.back().mapped());
    spares_.back().key() = window;
    place = tables.insert(place, std::move(spares_.back()));
    spares_.pop_back();
  }
  group.resident.bytes += ResidentWindows::bytes_of(*place->second);
  group.last_used = place;
  return *place->second;
}

void GroupingLane::keep_spare(Tables::node_type node) {
  stage::GroupTable& table = *node.mapped();
  if (ResidentWindows::bytes_of(table) > limits_.page_bytes || spare_bytes_ > limits_.resident_group_bytes) return;
  table.clear();
  spare_bytes_ += ResidentWindows::bytes_of(table);
  spares_.push_back(std::move(node));
}

// One task takes several key groups only while they are small, so that back pressure has its say between large ones.
void GroupingLane::fire(LaneHost& host) {
  const Timestamp watermark = host.lane_watermark();
  state::Slice slice = state::Slice::of(limits_);
  std::size_t bytes = 0;
  std::size_t fired = 0;
  for (auto each = groups_.begin(); each != groups_.end() && bytes < limits_.resident_group_bytes;) {
    KeyGroup& group = each->second;
    if (watermark > due_after(group.earliest_end())) {
      if (!group.frozen.empty() && !write_frozen(group, slice, host.file())) break;
      bytes += group.spilled.empty() ? group.bytes() : limits_.resident_group_bytes;
      fire_group(group, fired, host);
    }
    each = group.earliest_end() == kNoTime ? groups_.erase(each) : std::next(each);
    if (fired != 0 && fired >= host.firing_limit()) break;
  }
  if (groups_.empty()) by_key_.reset();
  host.count_fired(fired);
}

void GroupingLane::fire_group(KeyGroup& group, std::size_t& fired, LaneHost& host) {
  const std::size_t limit = std::max<std::size_t>(host.firing_limit(), 1);
  const Timestamp watermark = host.lane_watermark();
  stage::Outlet& out = host.input();
  ResidentWindows& resident = group.resident;
  group.last_used.reset();
  if (!resident.log.empty()) {
    if (can_fire_log(group, limit - fired)) {
      fired += fire_log(group, out);
      return;
    }
    add_log_to_table(resident);
  }
  const bool has_encoded = !resident.encoded.empty() && has_passed(watermark, resident.encoded.begin()->first);
  const auto has_due_table = [&] {
    return !resident.tables.empty() && has_passed(watermark, resident.tables.begin()->first);
  };
  const auto next_table_fits = [&] { return resident.tables.begin()->second->size() <= limit - fired; };
  // A table is emitted whole, whereas reading a run can stop between any two keys.
  const bool is_too_large = fired == 0 && has_due_table() && !next_table_fits();
  if (is_too_large || has_encoded || watermark > due_after(group.spilled.earliest())) {
    // Later windows stay in memory. Otherwise a stream would go through the disk for ever after its first checkpoint.
    state::FrozenWindows passed(resident.extract_passed(watermark), logic_.keys(), limits_.page_bytes);
    state::Slice all = state::Slice::unlimited();
    passed.write(all, host.file());
    group.spilled.add(passed.finish(), passed.earliest_end());
    fired += state::emit_spilled(group.spilled, watermark, limit - fired, limits_, grouper(), out);
  }
  while (has_due_table() && next_table_fits()) {
    auto node = resident.tables.extract(resident.tables.begin());
    prefetch_first_tables(resident.tables);
    resident.bytes -= ResidentWindows::bytes_of(*node.mapped());
    out.set_stamp(state::on_time_stamp(node.key()));
    fired += node.mapped()->size();
    node.mapped()->emit(out);
    if (watermark < kMaxTimestamp) keep_spare(std::move(node));
  }
}

/// Grouping a log takes memory beside it, and a GroupByKey's values that are in a table are not rows.
bool GroupingLane::can_fire_log(const KeyGroup& group, std::size_t most_keys) const {
  const ResidentWindows& resident = group.resident;
  const std::size_t in_table = resident.tables.at(Window())->size();
  const std::size_t rows = resident.log.rows() + in_table;
  return group.spilled.empty() && resident.encoded.empty() && resident.tables.size() == 1 &&
         (merges_values_ || in_table == 0) && rows <= most_keys &&
         rows * state::RowGrouper::kBytesPerRow <= limits_.cell_bytes / 4 && resident.bytes <= limits_.cell_bytes;
}

std::size_t GroupingLane::fire_log(KeyGroup& group, stage::Outlet& out) {
  ResidentWindows resident = std::exchange(group.resident, {});
  state::RowGrouper& by_key = by_key_ ? *by_key_ : by_key_.emplace(logic_.keys(), resident.log.type().size);
  stage::GroupTable& table = *resident.tables.at(Window());
  by_key.add(table.pairs(), table.size());
  resident.log.for_each_chunk([&by_key](stage::Batch& chunk) { by_key.add(chunk.values.at(0), chunk.size()); });
  out.set_stamp(state::on_time_stamp(Window()));
  std::size_t keys = 0;
  by_key.group([&](const stage::RowGroups& groups, std::span<const std::uint32_t>) {
    grouper().emit_groups(groups, out);
    keys += groups.ends.size();
  });
  return keys;
}

LaneStatus GroupingLane::status() const {
  LaneStatus status{.pinned_bytes = spare_bytes_, .is_snapshotting = snapshot_ != nullptr};
  Timestamp earliest_end = kNoTime;
  for (const auto& [id, group] : groups_) {
    status.bytes += group.bytes();
    status.pinned_bytes += group.spilled.memory_bytes();
    status.wants_compaction |= group.spilled.wants_compaction() || (!group.frozen.empty() && !group.is_snapshotting);
    earliest_end = std::min(earliest_end, group.earliest_end());
  }
  status.schedule.event_time = due_after(earliest_end);
  return status;
}

void GroupingLane::freeze(KeyGroup& group) const {
  if (group.resident.empty()) return;
  if (!group.resident.tables.empty())
    group.latest_frozen_end = std::max(group.latest_frozen_end, group.resident.tables.rbegin()->first.end);
  group.last_used.reset();
  group.frozen.push_back(
      std::make_unique<state::FrozenWindows>(std::exchange(group.resident, {}), logic_.keys(), limits_.page_bytes));
}

bool GroupingLane::write_frozen(KeyGroup& group, state::Slice& slice, SpillWriter& file) {
  while (!group.frozen.empty()) {
    state::FrozenWindows& oldest = *group.frozen.front();
    if (!oldest.write(slice, file)) return false;
    group.spilled.add(oldest.finish(), oldest.earliest_end());
    group.frozen.erase(group.frozen.begin());
  }
  if (group.is_snapshotting) {
    for (Extent& run : group.spilled.extents()) snapshot_->parts.push_back({group.id, std::move(run)});
    group.is_snapshotting = false;
    group.spilled.owe_merge_if_behind();
  }
  return true;
}

std::vector<state::RunStack*> GroupingLane::run_stacks() {
  std::vector<state::RunStack*> stacks;
  stacks.reserve(groups_.size());
  for (auto& [id, group] : groups_) stacks.push_back(&group.spilled);
  return stacks;
}

void GroupingLane::spill(SpillWriter& file) {
  state::Slice slice = state::Slice::for_spilling(limits_);
  state::RunStack::catch_up(run_stacks(), slice, file);
  // What is frozen already must be written anyway, so it goes first.
  const auto preference = [](const auto& each) { return std::pair(!each.second.frozen.empty(), each.second.bytes()); };
  for (const std::size_t target = status().bytes / 2; !slice.is_spent() && status().bytes > target;) {
    KeyGroup& group = std::ranges::max_element(groups_, {}, preference)->second;
    if (group.frozen.empty()) freeze(group);
    write_frozen(group, slice, file);
  }
}

void GroupingLane::compact(SpillWriter& file) {
  state::Slice slice = state::Slice::of(limits_);
  for (auto& [id, group] : groups_) {
    if (!group.is_snapshotting && !write_frozen(group, slice, file)) return;
  }
  state::RunStack::compact(run_stacks(), slice, file);
}

/// Each checkpoint writes the accumulators of busy keys again. Merging those by size keeps the runs to little more than
/// twice the room of the state.
void GroupingLane::use_checkpoint_policy() {
  is_checkpointed_ = true;
  if (merges_values_) {
    policy_ = {.rule = {.combiner = &grouper()}};
  } else {
    policy_ = {.fan_in = std::min(kCheckpointFanIn, limits_.merge_fan_in)};
  }
  for (auto& [id, group] : groups_) group.spilled.set_policy(policy_);
}

void GroupingLane::begin_snapshot(StateSnapshot& into, SpillWriter& file) {
  if (groups_.empty()) return;
  if (!is_checkpointed_) use_checkpoint_policy();
  snapshot_ = &into;
  for (auto& [id, group] : groups_) {
    freeze(group);
    group.is_snapshotting = true;
    // With nothing to write, this only lists the group's runs, which must be done before a window fires.
    state::Slice slice = state::Slice::of(limits_);
    if (group.frozen.empty()) write_frozen(group, slice, file);
  }
}

void GroupingLane::write_snapshot(SpillWriter& file) {
  state::Slice slice = state::Slice::of(limits_);
  for (auto& [id, group] : groups_) {
    if (group.is_snapshotting && !write_frozen(group, slice, file)) return;
  }
  // Each snapshot adds runs, so a job that has no time left for compaction must not go on to the next.
  if (state::RunStack::make_owed_merges(run_stacks(), slice, file)) snapshot_ = nullptr;
}

void GroupingLane::restore(const StateSnapshot::Part& part, const stage::Evolutions& evolutions, SpillWriter& file) {
  state::RunSet& spilled = group_of(part.key_group).spilled;
  state::RunReader reader(part.data, limits_.page_bytes);
  const Timestamp earliest_end = reader.key().window.end;
  const auto evolution = evolutions.find(kSchema);
  if (evolution == evolutions.end()) {
    spilled.add(part.data, earliest_end);
    return;
  }

  state::RunWriter converted(file);
  for (std::string values; !reader.done(); reader.advance()) {
    values.clear();
    reader.append_values_to(values);
    converted.add(reader.key(), reader.values().count, evolution->second.convert_all(values, reader.values().count));
  }
  spilled.add(converted.finish(), earliest_end);
}

}  // namespace millrace::engine
