#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "engine/lanes/lane.h"
#include "millrace/base/hash.h"
#include "state/key_group_state.h"
#include "state/page_store.h"
#include "state/wake_queue.h"

namespace millrace::engine {

/// Keeps the entries of a keyed step, brings each to the step with its key's elements, and wakes it when it is due.
class KeyedLane final : public KeyGroupLane {
 public:
  KeyedLane(const stage::KeyedLogic& logic, const state::SpillLimits& limits);

  enum class Rows : std::uint8_t { kMoreMayCome, kLastOfTheirKeys };

  /// Keys that have had their last rows are then woken as by the last watermark, and forgotten.
  void absorb(stage::Batch& pairs, LaneHost& host, Rows rows);

  void absorb(stage::Batch& pairs, LaneHost& host) override { absorb(pairs, host, Rows::kMoreMayCome); }
  void fire(LaneHost& host) override;
  void spill(SpillWriter& file) override;
  LaneStatus status() const override;
  void begin_snapshot(StateSnapshot& into, SpillWriter& file) override;
  void write_snapshot(SpillWriter& file) override;
  void compact(SpillWriter& file) override;
  void restore(const StateSnapshot::Part& part, const stage::Evolutions& evolutions, SpillWriter& file) override;
  void restore(const checkpoint::Hold& hold) override;
  void finish_restore(const stage::Evolutions& evolutions, SpillWriter& file) override;

  /// The lowest key group that it has keys of. The last watermark finishes them in order.
  std::optional<std::uint32_t> first_group() const {
    return groups_.empty() ? std::nullopt : std::optional(groups_.begin()->first);
  }

 private:
  /// Says where a key's slot is.
  struct SlotAddress {
    state::KeyGroupState* group;
    std::uint32_t key_group;
    std::uint32_t index;

    const state::KeyBytes& key() const { return group->at(index).key; }
    state::EntrySlot& slot() const { return group->at(index).value; }
    stage::KeyState state() const { return {key().view(), slot().entry.get()}; }
  };

  /// Some rows of a batch that have one key, and so share a look-up.
  struct KeyRows {
    SlotAddress address;
    std::uint32_t first_row;
    std::uint32_t rows;
  };

  class BatchKeys;

  /// Chooses the event-time or the processing-time wake of a key.
  using WakeTime = Timestamp state::RegisteredTimes::*;

  state::KeyGroupState& group(std::uint32_t id);
  void list_keys(stage::Values& pairs);
  void find_slots(stage::Values& pairs);

  /// Queues the wakes and counts the hold that a changed entry now needs, and closes its slot.
  void reschedule(const SlotAddress& address);

  bool wake_some(state::WakeQueue& queue, Timestamp limit, WakeTime wake_time, std::size_t most, LaneHost& host);
  void wake(const state::WakeQueue::Wake& wake, WakeTime wake_time, LaneHost& host);
  void wake_slot(const SlotAddress& address, LaneHost& host);

  // The last watermark wakes every key, one key group after another.
  void finish_group(LaneHost& host);
  bool wake_all_keys(std::uint32_t id, LaneHost& host);

  void start_task(SpillWriter& file) { pages_.start_task(file.companion()); }
  std::vector<state::RunStack*> run_stacks();
  void limit_indexes();
  void spill_largest(state::Slice& slice, SpillWriter& file);
  void spill_if_large(state::WakeQueue& queue, SpillWriter& file) const;

  /// Returns whether the group has no more to add to the snapshot.
  bool save_group(std::uint32_t id, state::Slice& slice, SpillWriter& file);

  const stage::KeyedLogic& logic_;
  state::SpillLimits limits_;
  state::LanePages pages_;
  std::map<std::uint32_t, state::KeyGroupState> groups_;
  std::array<state::KeyGroupState*, detail::kKeyGroups> by_id_{};

  // What waits for the end of the global window is in neither queue, where a key that comes and goes would leave wakes
  // for ever. All keys are visited then.
  state::WakeQueue by_event_time_;
  state::WakeQueue by_processing_time_;

  // At the last watermark the queues are dropped, and this keeps their earliest time until every key has been woken.
  std::optional<Timestamp> earliest_dropped_wake_;
  bool are_last_wakes_queued_ = false;  // If so, `by_event_time_` has one for each key of the first group.

  StateSnapshot* snapshot_ = nullptr;  // It is set until the snapshot is whole.
  bool is_snapshotting_ = false;       // This stays set during the merges that follow, too.

  // These are reused from batch to batch.
  std::vector<std::uint64_t> hashes_;
  std::vector<std::uint32_t> firsts_;
  std::vector<std::uint32_t> repeats_;
  std::vector<KeyRows> batch_keys_;
  std::vector<stage::KeyState> row_states_;
  std::vector<state::WakeQueue::Wake> due_;
  Encoder key_;
};

}  // namespace millrace::engine
