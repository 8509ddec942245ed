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

std::size_t emit_passed(RunMerger& merger, Timestamp watermark, std::size_t most_keys, const SpillLimits& limits,
                        stage::Grouper& grouper, stage::Outlet& out) {
  std::string key_bytes;
  std::string values;
  std::vector<RunReader::Place> places;
  std::size_t emitted = 0;
  for (; emitted < most_keys && !merger.done() && has_passed(watermark, merger.current().key().window); ++emitted) {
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
  return emitted;
}

}  // namespace

Stamp on_time_stamp(const Window& window) {
  return {.time = window.max_timestamp(), .window = window, .pane = {.timing = Pane::Timing::kOnTime}};
}

std::size_t emit_spilled(RunSet& runs, Timestamp watermark, std::size_t most_keys, const SpillLimits& limits,
                         stage::Grouper& grouper, stage::Outlet& out) {
  // The last watermark passes even windows that end after it.
  const Timestamp latest_end = watermark == kMaxTimestamp ? kNoTime : watermark;
  std::size_t emitted = 0;
  runs.consume(latest_end,
               [&](RunMerger& merger) { emitted = emit_passed(merger, watermark, most_keys, limits, grouper, out); });
  return emitted;
}

}  // namespace millrace::state
