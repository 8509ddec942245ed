#include "state/run_set.h"

#include <algorithm>
#include <string>
#include <utility>

namespace millrace::state {

void RunSet::add(Extent run, Timestamp earliest_end) {
  if (run.size == 0) return;
  runs_.push_back(std::move(run));
  merges_.push_back(0);
  earliest_end_ = std::min(earliest_end_, earliest_end);
}

void RunSet::merge_by_tiers(std::size_t fan_in, std::size_t page_bytes, SpillWriter& file) {
  while (runs_.size() >= fan_in && merges_[runs_.size() - fan_in] <= merges_.back())
    merge_last(fan_in, nullptr, page_bytes, file);
}

void RunSet::merge_accumulators(stage::Grouper& grouper, std::size_t page_bytes, SpillWriter& file) {
  std::size_t count = 1;
  for (std::uint64_t newer = empty() ? 0 : runs_.back().size; count < runs_.size(); ++count) {
    const std::uint64_t older = runs_[runs_.size() - 1 - count].size;
    if (2 * newer < older) break;
    newer += older;
  }
  if (count > 1) merge_last(count, &grouper, page_bytes, file);
}

void RunSet::merge_last(std::size_t count, stage::Grouper* grouper, std::size_t page_bytes, SpillWriter& file) {
  const std::size_t kept = runs_.size() - count;
  RunWriter run(file);
  std::string key_bytes;
  std::string values;
  for (RunMerger merger({runs_.begin() + static_cast<std::ptrdiff_t>(kept), runs_.end()}, page_bytes);
       !merger.done();) {
    RecordKey key = merger.current().key();
    key.bytes = key_bytes = key.bytes;
    values.clear();
    std::size_t value_count = 0;
    do {
      merger.current().append_values_to(values);
      value_count += merger.current().values().count;
      if (grouper != nullptr && value_count > 1) grouper->merge_stored(values, std::exchange(value_count, 1));
      merger.advance();
    } while (grouper != nullptr && !merger.done() && merger.current().key() == key);
    run.add(key, value_count, values);
  }
  runs_.resize(kept);
  runs_.push_back(run.finish());
  merges_.resize(kept + 1);
  ++merges_.back();
}

void RunSet::keep_unread(const RunMerger& merger) {
  const std::vector<Extent> rest = merger.rest();
  const std::vector<std::size_t> merges = std::exchange(merges_, {});
  runs_.clear();
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest[i].size == 0) continue;
    runs_.push_back(rest[i]);
    merges_.push_back(merges[i]);
  }
  earliest_end_ = merger.done() ? kNoTime : merger.current().key().window.end;
}

}  // namespace millrace::state
