#include "engine/lanes/grouping_lane.h"

#include <algorithm>
#include <string>

namespace millrace::engine {
namespace {

/// The map node and the table's own fields.
constexpr std::size_t kBytesPerWindow = 256;

/// A checkpoint lists every run, so it keeps them fewer than spilling would.
constexpr std::size_t kCheckpointFanIn = 8;

std::size_t bytes_of(const stage::GroupTable& table) { return kBytesPerWindow + table.bytes(); }

/// The time that the watermark must pass for a window with this end.
Timestamp due_after(Timestamp end) { return end == kNoTime ? kNoTime : std::min(end, kMaxTimestamp) - Duration(1); }

/// As `lower_bound`. Sliding windows come one after another, forwards or backwards, and a search would miss the cache.
state::WindowTables::iterator find_near(state::WindowTables& tables,
                                        const std::optional<state::WindowTables::iterator>& near,
                                        const Window& window) {
  if (!near) return tables.lower_bound(window);
  if ((*near)->first < window) {
    const auto next = std::next(*near);
    return next == tables.end() || next->first >= window ? next : tables.lower_bound(window);
  }
  if (*near == tables.begin()) return *near;
  const auto previous = std::prev(*near);
  if (previous->first == window) return previous;
  return previous->first < window ? *near : tables.lower_bound(window);
}

}  // namespace

Timestamp GroupingLane::KeyGroup::earliest_end() const {
  return std::min(
      {tables.empty() ? kNoTime : tables.begin()->first.end, encoded.earliest_end(), spilled.earliest_end()});
}

stage::Grouper& GroupingLane::grouper() {
  if (!grouper_) grouper_ = logic_.make_grouper();
  return *grouper_;
}

void GroupingLane::absorb(stage::Batch& pairs, LaneHost& host) {
  const stage::Column<Window>& windows = pairs.stamps.windows();
  const Timestamp watermark = host.lane_watermark();
  sorter_.sort(logic_.keys(), pairs.values);
  runs_.clear();
  for (std::size_t id = 0; id < detail::kKeyGroups; ++id) {
    KeyGroup* group = nullptr;
    for (std::span<const std::uint32_t> rows = sorter_.rows(id, id + 1); !rows.empty();) {
      const Window& window = windows[rows.front()];
      std::size_t count = windows.is_shared() ? rows.size() : 1;
      while (count < rows.size() && windows[rows[count]] == window) ++count;
      if (has_passed(watermark, window)) {
        host.drop_late(count);
      } else {
        if (group == nullptr) group = &groups_[id];
        if (group->spilled.empty() || logic_.merges_values()) {
          runs_.push_back({group, &table_of(*group, window), rows.first(count)});
          __builtin_prefetch(runs_.back().table);
        } else {
          encode_rows(*group, pairs, rows.first(count), window);
        }
      }
      rows = rows.subspan(count);
    }
  }
  fill_tables(pairs);
}

// All the tables are found first, since with many windows each has only a row or two, and misses the cache.
void GroupingLane::fill_tables(stage::Batch& pairs) {
  constexpr std::size_t kPrefetchDistance = 6;
  for (std::size_t i = 0; i < runs_.size(); ++i) {
    if (i + kPrefetchDistance < runs_.size()) runs_[i + kPrefetchDistance].table->prefetch();
    const auto& [group, table, rows] = runs_[i];
    group->table_bytes -= table->bytes();
    table->add(pairs.values, rows, sorter_.hashes());
    group->table_bytes += table->bytes();
  }
}

void GroupingLane::encode_rows(KeyGroup& group, stage::Batch& pairs, std::span<const std::uint32_t> rows,
                               const Window& window) {
  for (const std::uint32_t row : rows) {
    scratch_.clear();
    logic_.keys().encode_key(pairs.values, row, scratch_);
    const std::size_t key_size = scratch_.size();
    logic_.encode_value(pairs.values, row, scratch_);
    group.encoded.add(window, sorter_.hashes()[row], key_size, scratch_.bytes());
  }
}

stage::GroupTable& GroupingLane::table_of(KeyGroup& group, const Window& window) {
  auto place = find_near(group.tables, group.last_used, window);
  if (place != group.tables.end() && place->first == window) {
    group.last_used = place;
    return *place->second;
  }
  if (spares_.empty()) {
    place = group.tables.emplace_hint(place, window, grouper().make_table());
  } else {
    spare_bytes_ -= bytes_of(*spares_.back().mapped());
    spares_.back().key() = window;
    place = group.tables.insert(place, std::move(spares_.back()));
    spares_.pop_back();
  }
  group.table_bytes += bytes_of(*place->second);
  group.last_used = place;
  return *place->second;
}

void GroupingLane::keep_spare(state::WindowTables::node_type node) {
  if (bytes_of(*node.mapped()) > limits_.page_bytes || spare_bytes_ > limits_.resident_group_bytes) return;
  node.mapped()->clear();
  spare_bytes_ += bytes_of(*node.mapped());
  spares_.push_back(std::move(node));
}

// One task takes several key groups only while they are small, so that back pressure has its say between large ones.
void GroupingLane::fire(LaneHost& host) {
  std::size_t bytes = 0;
  for (auto each = groups_.begin(); each != groups_.end() && bytes < limits_.resident_group_bytes;) {
    KeyGroup& group = each->second;
    if (host.lane_watermark() > due_after(group.earliest_end())) {
      bytes += group.spilled.empty() ? group.bytes() : limits_.resident_group_bytes;
      fire_group(group, host);
    }
    each = group.earliest_end() == kNoTime ? groups_.erase(each) : std::next(each);
  }
}

void GroupingLane::fire_group(KeyGroup& group, LaneHost& host) {
  const Timestamp watermark = host.lane_watermark();
  stage::Outlet& out = host.input();
  group.last_used.reset();
  if (watermark > due_after(std::min(group.spilled.earliest_end(), group.encoded.earliest_end()))) {
    // Later windows stay in memory. Otherwise a stream would go through the disk for ever after its first checkpoint.
    write_out(group, watermark, host.file());
    state::emit_spilled(group.spilled, watermark, limits_, grouper(), out);
  }
  while (!group.tables.empty() && has_passed(watermark, group.tables.begin()->first)) {
    auto node = group.tables.extract(group.tables.begin());
    if (!group.tables.empty()) group.tables.begin()->second->prefetch();
    group.table_bytes -= bytes_of(*node.mapped());
    out.set_stamp(state::on_time_stamp(node.key()));
    node.mapped()->emit(out);
    if (watermark < kMaxTimestamp) keep_spare(std::move(node));
  }
}

void GroupingLane::spill(SpillWriter& file) {
  for (const std::size_t target = status().bytes / 2; status().bytes > target;) {
    KeyGroup& largest =
        std::ranges::max_element(groups_, {}, [](const auto& each) { return each.second.bytes(); })->second;
    write_out(largest, kMaxTimestamp, file);
    largest.spilled.merge_by_tiers(limits_.merge_fan_in, limits_.page_bytes, file);
  }
}

void GroupingLane::write_out(KeyGroup& group, Timestamp watermark, SpillWriter& file) {
  group.last_used.reset();
  const Timestamp earliest_end = group.earliest_end();
  group.spilled.add(state::write_run(group.tables, watermark, limits_, file), earliest_end);
  group.table_bytes = 0;
  for (const auto& [window, table] : group.tables) group.table_bytes += bytes_of(*table);
  group.spilled.add(state::write_run(group.encoded, limits_, file), earliest_end);
}

LaneStatus GroupingLane::status() const {
  LaneStatus status{.pinned_bytes = spare_bytes_};
  for (const auto& [id, group] : groups_) {
    status.bytes += group.bytes();
    status.schedule.include({.event_time = due_after(group.earliest_end())});
  }
  return status;
}

void GroupingLane::begin_snapshot(StateSnapshot& into, SpillWriter& file) {
  for (auto& [id, group] : groups_) {
    write_out(group, kMaxTimestamp, file);
    if (logic_.merges_values()) {
      group.spilled.merge_accumulators(grouper(), limits_.page_bytes, file);
    } else {
      group.spilled.merge_by_tiers(kCheckpointFanIn, limits_.page_bytes, file);
    }
    for (const Extent& run : group.spilled.runs()) into.parts.push_back({static_cast<std::uint32_t>(id), run});
  }
}

void GroupingLane::restore(const StateSnapshot::Part& part, const stage::Evolutions& evolutions, SpillWriter& file) {
  const std::size_t key_group = part.key_group;
  const Extent& run = part.data;
  state::RunReader reader(run, limits_.page_bytes);
  const Timestamp earliest_end = reader.key().window.end;
  const auto evolution = evolutions.find(kSchema);
  if (evolution == evolutions.end()) return groups_[key_group].spilled.add(run, earliest_end);

  state::RunWriter converted(file);
  for (std::string values; !reader.done(); reader.advance()) {
    values.clear();
    reader.append_values_to(values);
    converted.add(reader.key(), reader.values().count, evolution->second.convert_all(values, reader.values().count));
  }
  groups_[key_group].spilled.add(converted.finish(), earliest_end);
}

}  // namespace millrace::engine
