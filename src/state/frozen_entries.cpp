#include "state/frozen_entries.h"

#include <span>
#include <utility>

namespace millrace::state {

FrozenEntries::FrozenEntries(EntryTable& table, Epoch epoch, std::vector<KeyOrder::Item> changed, PageOut page_out)
    : table_(table),
      page_out_(std::move(page_out)),
      epoch_(epoch),
      writes_all_(false),
      slots_(changed.size()),
      is_listing_(false) {
  order_.start(std::move(changed));
}

FrozenEntries::FrozenEntries(EntryTable& table, PageOut page_out)
    : table_(table),
      page_out_(std::move(page_out)),
      writes_all_(true),
      slots_(table.entries().size()),
      is_listing_(true) {}

void FrozenEntries::preserve(std::uint32_t index) {
  EntrySlot& slot = table_.entries()[index].value;
  const bool awaits_writing =
      writes_all_ ? index < slots_ && slot.hash >= hash_reached_ && copies_.find(index, slot.hash) == nullptr
                  : slot.changed_in == epoch_;
  if (!awaits_writing) return;
  const Record record = take_record(slot, true);
  copies_.insert(index, {arena_.keep(record.value), record.is_needed}, slot.hash);
}

/// From here on the slot counts as written. The record's value lasts until the next call.
FrozenEntries::Record FrozenEntries::take_record(EntrySlot& slot, bool is_in_use) {
  if (slot.entry && slot.changed_in != kUnchanged) page_out_(slot, is_in_use);
  const bool was_stored = std::exchange(slot.is_stored, slot.entry != nullptr);
  slot.changed_in = kUnchanged;
  if (!slot.entry) {
    if (was_stored) ++removals_;
    return {.value = "", .is_needed = was_stored && !writes_all_};
  }
  value_.clear();
  slot.registered.encode(value_);
  slot.entry->encode(value_);
  return {.value = value_.bytes(), .is_needed = true};
}

bool FrozenEntries::write(Slice& slice, SpillWriter& file) {
  if (is_listing_) list_slots(slice);
  if (is_listing_) return false;
  if (index_.keys() == 0) index_.size_filter(slots_);
  run_.resume(file);
  while (!order_.done() && !slice.is_spent()) write_slots(slice);
  run_.pause();
  return order_.done();
}

void FrozenEntries::list_slots(Slice& slice) {
  constexpr std::size_t kListingCost = 16;
  listed_.reserve(slots_);
  const std::size_t end = listed_.size() + slice.take(slots_ - listed_.size(), kListingCost);
  for (std::size_t index = listed_.size(); index < end; ++index)
    listed_.push_back({table_.entries()[index].value.hash, static_cast<std::uint32_t>(index)});
  if (end < slots_) return;
  order_.start(std::exchange(listed_, {}));
  is_listing_ = false;
}

void FrozenEntries::write_slots(Slice& slice) {
  constexpr std::size_t kPrefetchDistance = 4;
  EntryTable::Entries& entries = table_.entries();
  const std::span<const KeyOrder::Item> items = order_.next(slice, [&entries](std::uint32_t a, std::uint32_t b) {
    return entries[a].key.view().compare(entries[b].key.view());
  });
  std::size_t next = 0;
  for (; next < items.size() && !slice.is_spent(); ++next) {
    if (next + (2 * kPrefetchDistance) < items.size()) {
      __builtin_prefetch(&entries[items[next + (2 * kPrefetchDistance)].index].value);
      __builtin_prefetch(entries[items[next + kPrefetchDistance].index].value.entry.get());
    }
    auto& [key, slot] = entries[items[next].index];
    const auto* const copy = copies_.find(items[next].index, slot.hash);
    // Encoding follows pointers that are seldom in the cache, and a large entry may be written to pages.
    if (copy == nullptr) slice.spend_on_record(slot.bytes / 4);
    const Record record = copy != nullptr ? copy->value : take_record(slot, false);
    hash_reached_ = slot.hash;
    slice.spend_on_record(key.view().size() + record.value.size());
    if (!record.is_needed) continue;
    index_.add(slot.hash, run_.size());
    run_.add({{}, slot.hash, key.view()}, record.value.empty() ? 0 : 1, record.value);
  }
  order_.pop(next);
}

void FrozenEntries::finish(StateRuns& runs) {
  if (writes_all_) {
    runs.replace_all(run_.finish(), std::move(index_));
  } else {
    runs.add(run_.finish(), std::move(index_));
  }
}

}  // namespace millrace::state
