#include "engine/grouping_lane.h"

#include <algorithm>

namespace millrace::engine {
namespace {

/// The map node and the table's own fields.
constexpr std::size_t kBytesPerWindow = 256;

std::size_t bytes_of(const std::unique_ptr<stage::GroupTable>& table) {
  return table ? kBytesPerWindow + table->bytes() : 0;
}

}  // namespace

void GroupingLane::add(stage::Batch& pairs) {
  if (!grouper_) grouper_ = logic_.make_grouper();
  sorter_.sort(logic_, pairs.values);
  for (std::size_t id = 0; id < detail::kKeyGroups; ++id) {
    const std::span<const std::uint32_t> rows = sorter_.rows(id, id + 1);
    if (rows.empty()) continue;
    KeyGroup& group = groups_[id];
    group.spilled.empty() || logic_.merges_values() ? add_rows(group, pairs, rows) : encode_rows(group, pairs, rows);
  }
}

void GroupingLane::encode_rows(KeyGroup& group, stage::Batch& pairs, std::span<const std::uint32_t> rows) {
  for (const std::uint32_t row : rows) {
    scratch_.clear();
    const std::size_t key_size = logic_.encode_pair(pairs.values, row, scratch_);
    group.encoded.add(pairs.stamps.windows()[row], sorter_.hashes()[row], key_size, scratch_.bytes());
  }
}

void GroupingLane::add_rows(KeyGroup& group, stage::Batch& pairs, std::span<const std::uint32_t> rows) {
  const stage::Column<Window>& windows = pairs.stamps.windows();
  while (!rows.empty()) {
    const Window& window = windows[rows.front()];
    std::size_t count = windows.is_shared() ? rows.size() : 1;
    while (count < rows.size() && windows[rows[count]] == window) ++count;

    std::unique_ptr<stage::GroupTable>& table = group.tables[window];
    group.table_bytes -= bytes_of(table);
    if (!table) table = grouper_->make_table();
    table->add(pairs.values, rows.first(count), sorter_.hashes());
    group.table_bytes += bytes_of(table);
    rows = rows.subspan(count);
  }
}

bool GroupingLane::has_due(Timestamp watermark) const {
  return std::ranges::any_of(groups_, [&](const auto& entry) { return entry.second.is_due(watermark); });
}

void GroupingLane::fire_next(Timestamp watermark, stage::Outlet& out, SpillWriter& file) {
  const auto due = std::ranges::find_if(groups_, [&](const auto& entry) { return entry.second.is_due(watermark); });
  if (due == groups_.end()) return;
  KeyGroup& group = due->second;
  if (!group.spilled.empty()) {
    spill_group(group, file);
    group.spilled.emit(watermark, limits_, *grouper_, out);
  }
  while (!group.tables.empty() && has_passed(watermark, group.tables.begin()->first)) {
    const auto node = group.tables.extract(group.tables.begin());
    group.table_bytes -= bytes_of(node.mapped());
    out.set_stamp(on_time_stamp(node.key()));
    node.mapped()->emit(out);
  }
  group.fired = watermark;
  if (group.tables.empty() && group.spilled.empty()) groups_.erase(due);
}

void GroupingLane::spill(SpillWriter& file) {
  const std::size_t target = bytes() / 2;
  while (bytes() > target) {
    spill_group(std::ranges::max_element(groups_, {}, [](const auto& entry) { return entry.second.bytes(); })->second,
                file);
  }
}

void GroupingLane::spill_group(KeyGroup& group, SpillWriter& file) {
  group.spilled.add(group.tables, limits_, file);
  group.table_bytes = 0;
  group.spilled.add(group.encoded, limits_, file);
}

std::size_t GroupingLane::bytes() const {
  std::size_t total = 0;
  for (const auto& [id, group] : groups_) total += group.bytes();
  return total;
}

}  // namespace millrace::engine
