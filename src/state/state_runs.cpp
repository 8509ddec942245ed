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

std::size_t StateRuns::records() const {
  std::size_t total = 0;
  for (const Run& run : runs()) total += run.index.keys();
  return total;
}

void StateRuns::for_each(const std::function<void(const RecordKey&, std::string_view)>& visit) const {
  for (MergedRecords records(extents(), kRule, page_bytes()); records.next();) {
    if (!records.values().empty()) visit(records.key(), records.values());
  }
}

void StateRuns::limit_indexes(std::span<StateRuns* const> stacks, std::size_t most_bytes) {
  // Coarsening a smaller index would slow its look-ups, and save next to nothing.
  constexpr std::size_t kSmallestIndex = 256;
  for (;;) {
    std::size_t total = 0;
    StateRuns* owner = nullptr;
    RunIndex* largest = nullptr;
    for (StateRuns* stack : stacks) {
      for (Run& run : stack->runs()) {
        total += run.index.heap_bytes();
        if (largest != nullptr && run.index.heap_bytes() <= largest->heap_bytes()) continue;
        owner = stack;
        largest = &run.index;
      }
    }
    if (largest == nullptr || total <= most_bytes || largest->heap_bytes() <= kSmallestIndex) return;
    largest->coarsen();
    owner->update();
  }
}

}  // namespace millrace::state
