#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "state/byte_arena.h"
#include "state/entry_slot.h"
#include "state/key_order.h"
#include "state/state_runs.h"

namespace millrace::state {

/// Writes entries of a table as they were at the end of an epoch, as one run, a slice at a time. Freezing copies
/// nothing: the entries stay in the table, and one that is about to change before its turn is encoded then (copy on
/// write). Slots must keep their indexes until the run is whole.
class FrozenEntries {
 public:
  /// It is called just before a changed entry is encoded. `is_in_use` says that the entry is about to change again.
  using PageOut = std::function<void(EntrySlot& slot, bool is_in_use)>;

  /// Writes the slots that `changed` lists, which are those that changed in `epoch`.
  FrozenEntries(EntryTable& table, Epoch epoch, std::vector<KeyOrder::Item> changed, PageOut page_out);

  /// Writes every entry, in place of all older runs.
  FrozenEntries(EntryTable& table, PageOut page_out);

  /// Must be called before a slot first changes in each later epoch.
  void preserve(std::uint32_t index);

  /// Returns whether the run is whole, and `finish` may be called.
  bool write(Slice& slice, SpillWriter& file);
  void finish(StateRuns& runs);

  /// Returns how many stored keys it has found to be removed. Their slots are no longer needed.
  std::size_t removals() const { return removals_; }
  std::size_t bytes() const;

 private:
  /// What the run gets for a slot. A record with no value is a removal.
  struct Record {
    std::string_view value;
    bool is_needed;
  };

  Record take_record(EntrySlot& slot, bool is_in_use);
  const Record* copy_of(std::uint32_t index) const;
  void prefetch_ahead(std::span<const KeyOrder::Item> items) const;
  void list_slots(Slice& slice);
  void write_slots(Slice& slice);

  EntryTable& table_;
  PageOut page_out_;
  Epoch epoch_ = kUnchanged;
  bool writes_all_;
  std::size_t table_size_;  // The table had this many slots when it was frozen.
  std::size_t slots_;       // It writes this many. If it writes all, they are the first of the table.

  std::vector<KeyOrder::Item> listed_;
  bool is_listing_;
  KeyOrder order_;
  std::uint32_t hash_reached_ = 0;  // Each slot with a lower hash has been written.

  // The copies are numbered from 1. Once there is one, each slot that was frozen has a number here, or else 0.
  std::vector<std::uint32_t> copy_numbers_;
  std::vector<Record> copies_;
  ByteArena arena_;

  RunWriter run_;
  RunIndex index_;
  Encoder value_;
  std::size_t removals_ = 0;
};

}  // namespace millrace::state
