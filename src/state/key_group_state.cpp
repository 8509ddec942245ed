#include "state/key_group_state.h"

#include <algorithm>
#include <utility>

namespace millrace::state {

std::optional<std::uint32_t> KeyGroupState::find(const KeyBytes& key, std::uint32_t hash, bool create) {
  const std::uint32_t found = table_.find_if(hash, [&key](const KeyBytes& stored) { return stored == key; });
  if (found != stage::KeyIndex::kVacant) return found;
  EntrySlot slot{.hash = hash};
  if (!table_has_all_) {
    runs_.find({{}, hash, key.view()}, scratch_);
    slot.is_stored = !scratch_.empty();
  }
  if (slot.is_stored) {
    Decoder in(scratch_);
    slot.registered = RegisteredTimes::decode(in);
    slot.entry = logic_.decode_entry(in, {}, &pages_);
    measure(slot);
  } else if (!create) {
    return std::nullopt;
  }
  entry_bytes_ += table_.insert(key.copy(), std::move(slot), hash).key.heap_bytes();
  return static_cast<std::uint32_t>(table_.entries().size() - 1);
}

void KeyGroupState::note_change(std::uint32_t index) {
  for (const std::unique_ptr<FrozenEntries>& frozen : frozen_) frozen->preserve(index);
  EntrySlot& slot = at(index).value;
  slot.changed_in = epoch_;
  changed_.push_back({slot.hash, index});
}

// Measuring a large entry after each change would be quadratic. Until what it may have kept adds up to a quarter of it,
// that is assumed instead.
void KeyGroupState::close(EntrySlot& slot) {
  slot.is_open = false;
  note_input(slot, slot.entry->take_growth());
  if (slot.entry->empty()) {
    slot.entry.reset();
    ++emptied_;
  }
  if (!slot.entry || 4 * slot.unmeasured_bytes >= slot.bytes) measure(slot);
}

void KeyGroupState::measure(EntrySlot& slot) {
  entry_bytes_ -= slot.bytes + std::exchange(slot.unmeasured_bytes, 0);
  slot.bytes = slot.entry ? slot.entry->bytes() : 0;
  entry_bytes_ += slot.bytes;
}

std::size_t KeyGroupState::bytes() const {
  std::size_t total = entry_bytes_ + (evicted_.capacity() * sizeof(EntryTable::Entry));
  if (!table_.entries().empty()) total += table_.bytes() + (changed_.capacity() * sizeof(KeyOrder::Item));
  for (const std::unique_ptr<FrozenEntries>& frozen : frozen_) total += frozen->bytes();
  return total;
}

/// Keys that come and go bring this about again and again, so it keeps the table's memory unless that is far too much.
void KeyGroupState::rebuild_table() {
  EntryTable::Entries entries = std::move(table_.entries());
  std::erase_if(entries, [this](const EntryTable::Entry& each) {
    // A slot with no entry stays if the removal of its stored value has yet to be written.
    if (each.value.entry || each.value.is_stored) return false;
    entry_bytes_ -= each.key.heap_bytes();
    return true;
  });
  if (3 * entries.size() < entries.capacity()) entries.shrink_to_fit();
  changed_.clear();
  for (std::uint32_t index = 0; index < entries.size(); ++index) {
    const EntrySlot& slot = entries[index].value;
    if (slot.changed_in == epoch_) changed_.push_back({slot.hash, index});
  }
  table_.adopt(std::move(entries), [](const EntryTable::Entry& each) { return each.value.hash; });
  emptied_ = 0;
}

void KeyGroupState::freeze(stage::PageOut reason) {
  if (changed_.empty()) return;
  const auto page_out = [this, reason](EntrySlot& slot, bool is_in_use) {
    constexpr std::size_t kLeastBytesToMeasureAgain = std::size_t{16} << 10U;
    slot.entry->page_out(is_in_use ? stage::PageOut::kCheckpoint : reason);
    if (slot.bytes + slot.unmeasured_bytes > kLeastBytesToMeasureAgain) measure(slot);
  };
  // If most has changed, writing the rest too is cheaper than merging with the old runs.
  if (table_has_all_ && frozen_.empty() && !runs_.empty() && 2 * changed_.size() >= table_.entries().size()) {
    frozen_.push_back(std::make_unique<FrozenEntries>(table_, page_out));
    changed_.clear();
  } else {
    frozen_.push_back(std::make_unique<FrozenEntries>(table_, epoch_, std::exchange(changed_, {}), page_out));
  }
  ++epoch_;
  if (epoch_ == kUnchanged) ++epoch_;
}

/// Returns whether all that was frozen is now in runs.
bool KeyGroupState::write_frozen(Slice& slice, SpillWriter& file) {
  while (!frozen_.empty()) {
    FrozenEntries& oldest = *frozen_.front();
    if (!oldest.write(slice, file)) return false;
    oldest.finish(runs_);
    emptied_ += oldest.removals();
    frozen_.erase(frozen_.begin());
  }
  // Only an eviction could add a newer run, and it comes through here before it freezes anything.
  if (is_snapshotting_ && !snapshot_runs_) snapshot_runs_ = runs_.extents();
  return true;
}

void KeyGroupState::begin_snapshot() {
  is_snapshotting_ = true;
  freeze(stage::PageOut::kCheckpoint);
  holds_.begin_snapshot();
}

std::optional<std::vector<Extent>> KeyGroupState::write_snapshot(Slice& slice, SpillWriter& file,
                                                                 const WatermarkHolds::Save& save_hold) {
  if (!snapshot_runs_ && !write_frozen(slice, file)) return std::nullopt;
  if (!holds_.write_snapshot(slice, save_hold)) return std::nullopt;
  is_snapshotting_ = false;
  return std::exchange(snapshot_runs_, std::nullopt);
}

void KeyGroupState::evict(Slice& slice, SpillWriter& file) {
  if (!is_evicting()) {
    if (!write_frozen(slice, file)) return;
    freeze(stage::PageOut::kEviction);
    is_writing_for_eviction_ = true;
  }
  if (is_writing_for_eviction_) {
    if (!write_frozen(slice, file)) return;
    is_writing_for_eviction_ = false;
    keep_only_changed();
  }
  free_evicted(slice);
}

void KeyGroupState::keep_only_changed() {
  evicted_ = std::move(table_.entries());
  table_ = {};
  table_.reserve(changed_.size());
  for (KeyOrder::Item& item : changed_) {
    auto& [key, slot] = evicted_[item.index];
    item.index = static_cast<std::uint32_t>(table_.entries().size());
    table_.insert(std::move(key), std::exchange(slot, {}), item.hash);
  }
  changed_.shrink_to_fit();
  emptied_ = 0;
  table_has_all_ = runs_.empty();
}

void KeyGroupState::free_evicted(Slice& slice) {
  for (; !evicted_.empty(); evicted_.pop_back()) {
    if (slice.is_spent()) return;
    const auto& [key, slot] = evicted_.back();
    entry_bytes_ -= key.heap_bytes() + slot.bytes + slot.unmeasured_bytes;
    slice.spend_on_record(slot.bytes / 16);
  }
  evicted_ = EntryTable::Entries();
}

void KeyGroupState::list_keys(const std::function<void(const RecordKey&)>& visit) const {
  for (const auto& [key, slot] : table_.entries()) {
    if (slot.entry) visit({{}, slot.hash, key.view()});
  }
  if (!table_has_all_) runs_.for_each([&visit](const RecordKey& key, std::string_view) { visit(key); });
}

void KeyGroupState::for_each(SpillWriter& file, const std::function<void(stage::KeyState)>& visit) {
  if (table_has_all_) {
    for (auto& [key, slot] : table_.entries()) {
      if (slot.entry) visit({key.view(), slot.entry.get()});
    }
    return;
  }
  Slice slice = Slice::unlimited();
  while (!table_.entries().empty() || is_evicting()) evict(slice, file);
  runs_.for_each([&](const RecordKey& key, std::string_view value) {
    Decoder in(value);
    RegisteredTimes::decode(in);
    visit({key.bytes, logic_.decode_entry(in, {}, &pages_).get()});
  });
}

void KeyGroupState::restore(const Extent& run,
                            const std::function<void(const RecordKey&, const RegisteredTimes&)>& visit) {
  RunIndex index;
  for (RunReader reader(run, limits_.page_bytes); !reader.done(); reader.advance()) {
    index.add(reader.key().hash, reader.offset());
    scratch_.clear();
    reader.append_values_to(scratch_);
    Decoder in(scratch_);
    if (!scratch_.empty()) visit(reader.key(), RegisteredTimes::decode(in));
  }
  index.size_filter(index.keys());
  runs_.add(run, std::move(index));
  table_has_all_ = false;
}

// A hidden record may refer to pages that are gone, so only current ones can be decoded.
void KeyGroupState::review_restored(const stage::Evolutions& evolutions, SpillWriter& file,
                                    const std::function<void(const stage::KeyEntry&)>& visit) {
  RunWriter converted(file);
  RunIndex index;
  Encoder value;
  runs_.for_each([&](const RecordKey& key, std::string_view stored) {
    Decoder in(stored);
    const RegisteredTimes registered = RegisteredTimes::decode(in);
    const std::unique_ptr<stage::KeyEntry> entry = logic_.decode_entry(in, evolutions, &pages_);
    visit(*entry);
    if (evolutions.empty()) return;
    value.clear();
    registered.encode(value);
    entry->encode(value);
    index.add(key.hash, converted.size());
    converted.add(key, 1, value.bytes());
  });
  if (evolutions.empty()) return;
  index.size_filter(index.keys());
  runs_.replace_all(converted.finish(), std::move(index));
}

}  // namespace millrace::state
