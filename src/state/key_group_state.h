#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "state/entry_slot.h"
#include "state/frozen_entries.h"
#include "state/limits.h"
#include "state/state_runs.h"
#include "state/watermark_holds.h"

namespace millrace::state {

/// The entries of one key group of a keyed step: native ones in a table, over encoded ones in runs. An entry is encoded
/// only when it is evicted or checkpointed, and only if it has changed.
///
/// A snapshot and an eviction both start by freezing the changed entries, which takes constant time, and then write
/// them in slices. The group can be used between any two slices.
class KeyGroupState {
 public:
  KeyGroupState(const stage::KeyedLogic& logic, const SpillLimits& limits, stage::PageStore& pages)
      : logic_(logic), limits_(limits), pages_(pages), runs_(limits.page_bytes) {}
  KeyGroupState(const KeyGroupState&) = delete;
  KeyGroupState& operator=(const KeyGroupState&) = delete;

  void prefetch_index(std::uint64_t hash) const { table_.prefetch_slot(hash); }
  void prefetch_slot(std::uint64_t hash) const { table_.prefetch_entry(hash); }

  /// Returns the entry of some key in memory with this hash, or null. It serves only for prefetching.
  const stage::KeyEntry* likely_entry(std::uint32_t hash) const {
    const std::uint32_t found = table_.find_if(hash, [](const KeyBytes&) { return true; });
    return found == stage::KeyIndex::kVacant ? nullptr : table_.entries()[found].value.entry.get();
  }

  /// Returns the key's index, which lasts until `remove_empty_slots` or the next slice of any kind. An absent key gets
  /// a slot with no entry if `create`, or else no index.
  std::optional<std::uint32_t> find(const KeyBytes& key, std::uint32_t hash, bool create);
  EntryTable::Entry& at(std::uint32_t index) { return table_.entries()[index]; }

  /// Gives the slot an entry for a step to change. Neither that nor the slot's times may change while it is not open.
  void open(std::uint32_t index) {
    EntrySlot& slot = at(index).value;
    if (slot.changed_in != epoch_) note_change(index);
    if (!slot.entry) slot.entry = logic_.create_entry(&pages_);
    slot.is_open = true;
  }

  /// Records that the entry has been given about `bytes`, which it may have kept.
  void note_input(EntrySlot& slot, std::size_t bytes) {
    slot.unmeasured_bytes += bytes;
    entry_bytes_ += bytes;
  }

  void close(EntrySlot& slot);

  /// Frees the slots of keys that have gone, if there are many.
  void remove_empty_slots() {
    if (4 * emptied_ > table_.entries().size() && frozen_.empty()) rebuild_table();
  }

  WatermarkHolds& holds() { return holds_; }
  const WatermarkHolds& holds() const { return holds_; }
  StateRuns& runs() { return runs_; }
  const StateRuns& runs() const { return runs_; }

  void begin_snapshot();
  bool is_snapshotting() const { return is_snapshotting_; }

  /// Once the snapshot is whole, this ends it and returns its runs, oldest first.
  std::optional<std::vector<Extent>> write_snapshot(Slice& slice, SpillWriter& file,
                                                    const WatermarkHolds::Save& save_hold);

  /// Begins an eviction or goes on with one. It frees the entries that do not change again while it lasts.
  void evict(Slice& slice, SpillWriter& file);
  bool is_evicting() const { return is_writing_for_eviction_ || !evicted_.empty(); }

  /// Returns an upper bound on the number of keys.
  std::size_t most_keys() const { return table_.entries().size() + (table_has_all_ ? 0 : runs_.records()); }

  /// Shows `visit` every key, and changes nothing. It may show one twice, or one that has gone.
  void list_keys(const std::function<void(const RecordKey&)>& visit) const;

  /// Visits every entry for the last time. No snapshot may be in progress.
  void for_each(SpillWriter& file, const std::function<void(stage::KeyState)>& visit);

  /// Takes in a checkpoint's run, and shows each of its keys to `visit`.
  void restore(const Extent& run, const std::function<void(const RecordKey&, const RegisteredTimes&)>& visit);

  /// Shows each current entry of the restored runs to `visit`. With `evolutions`, it also writes them in their new
  /// form.
  void review_restored(const stage::Evolutions& evolutions, SpillWriter& file,
                       const std::function<void(const stage::KeyEntry&)>& visit);

  /// Returns what evicting can free.
  std::size_t bytes() const;

 private:
  void note_change(std::uint32_t index);
  void measure(EntrySlot& slot);
  void rebuild_table();
  void freeze(stage::PageOut reason);
  bool write_frozen(Slice& slice, SpillWriter& file);
  void keep_only_changed();
  void free_evicted(Slice& slice);

  const stage::KeyedLogic& logic_;
  const SpillLimits& limits_;
  stage::PageStore& pages_;
  EntryTable table_;
  Epoch epoch_ = 1;
  bool table_has_all_ = true;
  std::size_t entry_bytes_ = 0;          // This includes what is left in `evicted_`.
  std::size_t emptied_ = 0;              // About this many slots are no longer needed.
  std::vector<KeyOrder::Item> changed_;  // These slots have changed in the present epoch.

  // The oldest is written first. There are at most two: an eviction's, and a later snapshot's.
  std::vector<std::unique_ptr<FrozenEntries>> frozen_;
  StateRuns runs_;
  WatermarkHolds holds_;

  bool is_snapshotting_ = false;
  std::optional<std::vector<Extent>> snapshot_runs_;  // It is set once all that the snapshot froze is written.

  bool is_writing_for_eviction_ = false;
  EntryTable::Entries evicted_;  // These have left the table, and are freed in slices.

  std::string scratch_;
};

}  // namespace millrace::state
