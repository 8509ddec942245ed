#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "engine/lanes/lane.h"
#include "millrace/base/hash.h"
#include "state/key_group_state.h"
#include "state/wake_queue.h"

namespace millrace::engine {

/// Keeps the entries of a keyed step, brings each to the step with its key's elements, and wakes it when it is due.
class KeyedLane final : public KeyGroupLane {
 public:
  KeyedLane(const stage::KeyedLogic& logic, const state::SpillLimits& limits) : logic_(logic), limits_(limits) {}

  void absorb(stage::Batch& pairs, LaneHost& host) override;
  void fire(LaneHost& host) override;
  void spill(SpillWriter& file) override;
  LaneStatus status() const override;
  void begin_snapshot(StateSnapshot& into, SpillWriter& file) override;
  void restore(const StateSnapshot::Part& part, const stage::Evolutions& evolutions, SpillWriter& file) override;
  void restore(const checkpoint::Hold& hold) override;

 private:
  struct Place {
    state::KeyGroupState* group;
    std::uint32_t key_group;
    std::size_t index;

    state::KeyGroupState::Keyed& keyed() const { return group->at(index); }
    stage::KeyState state() const { return {keyed().key.view(), keyed().value.entry.get()}; }
  };

  /// Some rows of a batch that have one key, and so share a look-up.
  struct Visit {
    Place place;
    std::uint32_t first_row;
    std::uint32_t rows;
  };

  state::KeyGroupState& group(std::size_t id);
  void list_visits(stage::Values& pairs);
  void find_places(stage::Values& pairs);
  bool wake_some(state::WakeQueue& queue, Timestamp limit, Timestamp state::Promises::* promise, LaneHost& host);
  void wake(const state::WakeQueue::Wake& wake, Timestamp state::Promises::* promise, LaneHost& host);
  void finish_group(LaneHost& host);

  /// Records what a changed entry now needs.
  void settle(const Place& place);

  const stage::KeyedLogic& logic_;
  state::SpillLimits limits_;
  std::map<std::size_t, state::KeyGroupState> groups_;
  std::array<state::KeyGroupState*, detail::kKeyGroups> by_id_{};

  // What waits for the end of the global window is in neither queue, where a key that comes and goes would leave wakes
  // for ever. All keys are visited then.
  state::WakeQueue by_event_time_;
  state::WakeQueue by_processing_time_;

  // Reused from batch to batch.
  std::vector<std::uint64_t> hashes_;
  std::vector<std::uint32_t> firsts_;
  std::vector<std::uint32_t> repeats_;
  std::vector<Visit> visits_;
  std::vector<state::WakeQueue::Wake> due_;
  std::vector<stage::KeyState> keys_;
  Encoder key_;
};

}  // namespace millrace::engine
