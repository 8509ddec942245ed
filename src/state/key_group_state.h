#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "millrace/stage/key_table.h"
#include "millrace/stage/keyed.h"
#include "state/key_bytes.h"
#include "state/limits.h"
#include "state/state_runs.h"

namespace millrace::state {

/// What a lane has promised a key; `kNoTime` for nothing. It is stored before the key's entry.
struct Promises {
  Timestamp event_wake = kNoTime;
  Timestamp processing_wake = kNoTime;
  Timestamp hold = kNoTime;
};

/// The entries of one key group of a keyed step: native ones in a table, over encoded ones in runs. An entry is encoded
/// only when it is evicted or checkpointed, and only if it has changed.
class KeyGroupState {
 public:
  struct Slot {
    std::unique_ptr<stage::KeyEntry> entry{};  ///< Null once it is empty.
    Promises promises{};
    std::size_t bytes = 0;
    std::size_t unmeasured_bytes = 0;
    std::uint32_t hash = 0;
    bool is_changed = false;
    bool is_stored = false;  ///< A run has a value for the key.
    bool is_open = false;
  };
  using Keyed = KV<KeyBytes, Slot>;

  KeyGroupState(const stage::KeyedLogic& logic, const SpillLimits& limits) : logic_(&logic), limits_(&limits) {}

  void prefetch_index(std::uint64_t hash) const { table_.prefetch_slot(hash); }
  void prefetch_slot(std::uint64_t hash) const { table_.prefetch_entry(hash); }

  /// For prefetching: that of some key in memory with this hash, or null.
  const stage::KeyEntry* likely_entry(std::uint32_t hash) const {
    const std::uint32_t found = table_.find_if(hash, [](const KeyBytes&) { return true; });
    return found == stage::KeyIndex::kVacant ? nullptr : table_.entries()[found].value.entry.get();
  }

  /// The key's index, which lasts until `tidy`. An absent key gets a slot with no entry if `create`, or else no index.
  std::optional<std::size_t> find(const KeyBytes& key, std::uint32_t hash, bool create);
  Keyed& at(std::size_t index) { return table_.entries()[index]; }

  /// Gives the slot an entry, for a step to change.
  void open(Slot& slot);

  /// The entry has been given about `bytes`, which it may have kept.
  void note_input(Slot& slot, std::size_t bytes) {
    slot.unmeasured_bytes += bytes;
    entry_bytes_ += bytes;
  }

  void close(Slot& slot);

  /// Frees the slots of keys that have gone, if there are many.
  void tidy();

  /// Writes what has changed as a run.
  void flush(SpillWriter& file);
  void evict(SpillWriter& file);

  void for_each(SpillWriter& file, const std::function<void(stage::KeyState)>& visit);

  /// Takes in a checkpoint's run, and shows each of its keys to `visit`.
  void restore(const Extent& run, const stage::Evolutions& evolutions, SpillWriter& file,
               const std::function<void(const RecordKey&, const Promises&)>& visit);

  const StateRuns& runs() const { return runs_; }
  std::size_t bytes() const { return table_.entries().empty() ? 0 : table_.bytes() + entry_bytes_; }

  /// How many keys hold the watermark at each time.
  std::map<Timestamp, std::int64_t> holds;

 private:
  void measure(Slot& slot);

  const stage::KeyedLogic* logic_;
  const SpillLimits* limits_;
  stage::KeyTable<KeyBytes, Slot> table_;
  StateRuns runs_;
  std::size_t entry_bytes_ = 0;
  std::size_t changed_ = 0;
  std::size_t emptied_ = 0;
  bool table_has_all_ = true;
  std::string scratch_;
};

}  // namespace millrace::state
