#include "engine/spilled_runs.h"

#include <algorithm>
#include <string>
#include <utility>

#include "engine/sorted_run.h"

namespace millrace::engine {
namespace {

class StoredPages final : public stage::EncodedPages {
 public:
  explicit StoredPages(const std::vector<RunReader::Place>& places) {
    for (const RunReader::Place& place : places) {
      pages_.push_back({place.extent(), place.count});
      value_count_ += place.count;
    }
  }

  std::size_t page_count() const override { return pages_.size(); }
  std::size_t value_count() const override { return value_count_; }

  std::size_t read(std::size_t page, std::string& bytes) const override {
    bytes.clear();
    pages_.at(page).bytes.read(bytes);
    return pages_[page].count;
  }

 private:
  struct Page {
    Extent bytes;
    std::size_t count;
  };

  std::vector<Page> pages_;
  std::size_t value_count_ = 0;
};

void write_table(const Window& window, const stage::GroupTable& table, std::size_t page_bytes, RunWriter& run) {
  struct Item {
    std::uint32_t hash;
    std::uint32_t entry;
  };
  std::vector<Item> items;
  for (const stage::KeyIndex::Slot slot : table.index().slots()) {
    if (slot.entry != stage::KeyIndex::kVacant) items.push_back({slot.hash, slot.entry});
  }
  Encoder key;
  Encoder values;
  const auto encoded_key = [&](const Item& item) {
    key.clear();
    table.encode_key(item.entry, key);
    return key.bytes();
  };
  std::ranges::sort(items, [&](const Item& a, const Item& b) {
    if (a.hash != b.hash) return a.hash < b.hash;
    const std::string first(encoded_key(a));
    return first < encoded_key(b);
  });

  for (const Item& item : items) {
    const RecordKey record{window, item.hash, encoded_key(item)};
    const std::size_t total = table.value_count(item.entry);
    for (std::size_t next = 0; next < total;) {
      const std::size_t first = next;
      values.clear();
      while (next < total && page_has_room(record, next - first, values.size(), page_bytes)) {
        table.encode_value(item.entry, next++, values);
      }
      run.add(record, next - first, values.bytes());
    }
  }
}

}  // namespace

Stamp on_time_stamp(const Window& window) {
  return {.time = window.max_timestamp(), .window = window, .pane = {.timing = Pane::Timing::kOnTime}};
}

void SpilledRuns::add(WindowTables& tables, const SpillLimits& limits, SpillWriter& file) {
  if (tables.empty()) return;
  RunWriter run(file);
  for (; !tables.empty(); tables.erase(tables.begin())) {
    write_table(tables.begin()->first, *tables.begin()->second, limits.page_bytes, run);
  }
  add_run(run.finish(), limits, file);
}

void SpilledRuns::add(EncodedPairs& pairs, const SpillLimits& limits, SpillWriter& file) {
  if (pairs.empty()) return;
  RunWriter run(file);
  pairs.write(limits.page_bytes, run);
  add_run(run.finish(), limits, file);
}

void SpilledRuns::add_run(Extent run, const SpillLimits& limits, SpillWriter& file) {
  runs_.push_back(std::move(run));
  merges_.push_back(0);
  const std::size_t fan_in = limits.merge_fan_in;
  while (runs_.size() >= fan_in && merges_[runs_.size() - fan_in] == merges_.back()) merge_last(fan_in, limits, file);
}

void SpilledRuns::merge_last(std::size_t count, const SpillLimits& limits, SpillWriter& file) {
  const std::size_t kept = runs_.size() - count;
  RunWriter run(file);
  std::string values;
  for (RunMerger merger({runs_.begin() + static_cast<std::ptrdiff_t>(kept), runs_.end()}, limits.page_bytes);
       !merger.done(); merger.advance()) {
    values.clear();
    merger.current().append_values_to(values);
    run.add(merger.current().key(), merger.current().values().count, values);
  }
  runs_.resize(kept);
  runs_.push_back(run.finish());
  merges_.resize(kept + 1);
  ++merges_.back();
}

void SpilledRuns::emit(Timestamp watermark, const SpillLimits& limits, stage::Grouper& grouper, stage::Outlet& out) {
  RunMerger merger(runs_, limits.page_bytes);
  std::string key_bytes;
  std::string values;
  std::vector<RunReader::Place> places;
  while (!merger.done() && has_passed(watermark, merger.current().key().window)) {
    RecordKey key = merger.current().key();
    key.bytes = key_bytes = key.bytes;
    values.clear();
    places.clear();
    std::size_t count = 0;
    std::size_t bytes = 0;
    const auto fits = [&] { return weight_of_values(count, bytes) <= limits.resident_group_bytes; };
    for (; !merger.done() && merger.current().key() == key; merger.advance()) {
      places.push_back(merger.current().values());
      count += places.back().count;
      bytes += places.back().size;
      if (fits()) merger.current().append_values_to(values);
    }
    out.set_stamp(on_time_stamp(key.window));
    if (fits()) {
      grouper.emit_stored(key.bytes, values, count, out);
    } else {
      grouper.emit_paged(key.bytes, std::make_shared<const StoredPages>(places), out);
    }
  }

  const std::vector<Extent> rest = merger.rest();
  const std::vector<std::size_t> merges = std::exchange(merges_, {});
  runs_.clear();
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest[i].size == 0) continue;
    runs_.push_back(rest[i]);
    merges_.push_back(merges[i]);
  }
}

}  // namespace millrace::engine
