#include "state/frozen_entries.h"

#include <span>
#include <utility>

namespace millrace::state {

FrozenEntries::FrozenEntries(EntryTable& table, Epoch epoch, std::vector<KeyOrder::Item> changed, PageOut page_out)
    : table_(table),
      page_out_(std::move(page_out)),
      epoch_(epoch),
      writes_all_(false),
      table_size_(table.entries().size()),
      slots_(changed.size()),
      is_listing_(false) {
  order_.start(std::move(changed));
}

FrozenEntries::FrozenEntries(EntryTable& table, PageOut page_out)
    : table_(table),
      page_out_(std::move(page_out)),
      writes_all_(true),
      table_size_(table.entries().size()),
      slots_(table.entries().size()),
      is_listing_(true) {}

void FrozenEntries::preserve(std::uint32_t index) {
  EntrySlot& slot = table_.entries()[index].value;
  const bool awaits_writing = writes_all_ ? index < slots_ && slot.hash >= hash_reached_ && copy_of(index) == nullptr
                                          : slot.changed_in == epoch_;
  if (!awaits_writing) return;
  const Record record = take_record(slot, true);
  copies_.push_back({arena_.keep(record.value), record.is_needed});
  copy_numbers_.resize(table_size_);
  copy_numbers_[index] = static_cast<std::uint32_t>(copies_.size());
}

const FrozenEntries::Record* FrozenEntries::copy_of(std::uint32_t index) const {
  return copies_.empty() || copy_numbers_[index] == 0 ? nullptr : &copies_[copy_numbers_[index] - 1];
}

std::size_t FrozenEntries::bytes() const {
  return (slots_ * sizeof(KeyOrder::Item)) + (copy_numbers_.size() * sizeof(std::uint32_t)) +
         (copies_.capacity() * sizeof(Record)) + arena_.bytes();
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

/// A slot leads to its entry or its copy, and that to more. Each step is fetched once the one before it has arrived.
void FrozenEntries::prefetch_ahead(std::span<const KeyOrder::Item> items) const {
  constexpr std::size_t kDistance = 3;
  if (items.size() <= 3 * kDistance) return;
  const auto entry_of = [this](KeyOrder::Item item) { return table_.entries()[item.index].value.entry.get(); };

  const EntryTable::Entry& furthest = table_.entries()[items[3 * kDistance].index];
  __builtin_prefetch(&furthest);
  __builtin_prefetch(&furthest.value.hash);
  if (const Record* copy = copy_of(items[2 * kDistance].index)) {
    __builtin_prefetch(copy);
  } else {
    prefetch_entry(entry_of(items[2 * kDistance]));
  }
  if (const Record* copy = copy_of(items[kDistance].index)) {
    __builtin_prefetch(copy->value.data());
  } else if (const stage::KeyEntry* entry = entry_of(items[kDistance])) {
    entry->prefetch();
  }
}

void FrozenEntries::write_slots(Slice& slice) {
  EntryTable::Entries& entries = table_.entries();
  const std::span<const KeyOrder::Item> items = order_.next(slice, [&entries](std::uint32_t a, std::uint32_t b) {
    return entries[a].key.view().compare(entries[b].key.view());
  });
  std::size_t next = 0;
  for (; next < items.size() && !slice.is_spent(); ++next) {
    prefetch_ahead(items.subspan(next));
    auto& [key, slot] = entries[items[next].index];
    const Record* const copy = copy_of(items[next].index);
    // Encoding follows pointers that are seldom in the cache, and a large entry may be written to pages.
    if (copy == nullptr) slice.spend_on_record(slot.bytes / 4);
    const Record record = copy != nullptr ? *copy : take_record(slot, false);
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
