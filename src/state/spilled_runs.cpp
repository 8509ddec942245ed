#include "state/spilled_runs.h"

#include <algorithm>
#include <string>
#include <utility>

#include "state/sorted_run.h"

namespace millrace::state {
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

Extent write_run(WindowTables& tables, Timestamp watermark, const SpillLimits& limits, SpillWriter& file) {
  RunWriter run(file);
  for (; !tables.empty() && has_passed(watermark, tables.begin()->first); tables.erase(tables.begin())) {
    write_table(tables.begin()->first, *tables.begin()->second, limits.page_bytes, run);
  }
  return run.finish();
}

Extent write_run(EncodedPairs& pairs, const SpillLimits& limits, SpillWriter& file) {
  RunWriter run(file);
  pairs.write(limits.page_bytes, run);
  return run.finish();
}

void emit_spilled(RunSet& runs, Timestamp watermark, const SpillLimits& limits, stage::Grouper& grouper,
                  stage::Outlet& out) {
  RunMerger merger(runs.runs(), limits.page_bytes);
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

  runs.keep_unread(merger);
}

}  // namespace millrace::state
