#include "state/state_runs.h"

#include <ranges>
#include <utility>

namespace millrace::state {

void StateRuns::find(const RecordKey& key, std::string& value) const {
  value.clear();
  for (const Run& run : std::views::reverse(runs())) {
    if (run.index.find(run.extent, key, value)) return;
  }
}

void StateRuns::add(Extent run, RunIndex index) { push({.extent = std::move(run), .index = std::move(index)}); }

void StateRuns::replace_all(Extent run, RunIndex index) {
  for (Run& old : runs()) discard(old);
  add(std::move(run), std::move(index));
}

void StateRuns::for_each(const std::function<void(const RecordKey&, std::string_view)>& visit) const {
  for (MergedRecords records(extents(), kRule, page_bytes()); records.next();) {
    if (!records.values().empty()) visit(records.key(), records.values());
  }
}

}  // namespace millrace::state
