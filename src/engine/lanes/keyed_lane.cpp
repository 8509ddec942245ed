#include "engine/lanes/keyed_lane.h"

#include <algorithm>
#include <utility>

#include "millrace/base/hash.h"

namespace millrace::engine {
namespace {

void prefetch_entry(const stage::KeyEntry* entry) {
  constexpr std::size_t kCacheLine = 64;
  if (entry == nullptr) return;
  for (std::size_t line = 0; line < 3; ++line)
    __builtin_prefetch(reinterpret_cast<const char*>(entry) + (line * kCacheLine));
}

}  // namespace

void KeyedLane::absorb(stage::Batch& pairs, LaneHost& host) {
  stage::KeyedOperator& step = host.keyed_operator();
  const std::size_t row_bytes = detail::kNodeOverhead + (pairs.values.bytes() / pairs.size());
  list_visits(pairs.values);
  find_places(pairs.values);

  // Without timers, waking only frees expired windows, which no element can reach.
  const bool has_timers = logic_.has_timers();
  keys_.resize(pairs.size());
  for (const Visit& visit : visits_) {
    state::KeyGroupState::Slot& slot = visit.place.keyed().value;
    if (!slot.is_open) {
      visit.place.group->open(slot);
      slot.entry->prefetch();
      // A key's timers come before its later elements, whichever the scheduler got to first.
      const stage::Schedule promised{slot.promises.event_wake, slot.promises.processing_wake};
      if (has_timers && promised.is_due(host.lane_watermark(), host.now())) step.wake(visit.place.state());
    }
    visit.place.group->note_input(slot, visit.rows * row_bytes);
    keys_[visit.first_row] = visit.place.state();
  }
  for (std::size_t row = 0; row < keys_.size(); ++row) keys_[row] = keys_[firsts_[row]];
  host.set_keys(keys_);
  host.input().deliver(pairs);

  for (const Visit& visit : visits_) {
    if (!visit.place.keyed().value.is_open) continue;
    step.after_batch(visit.place.state());
    settle(visit.place);
  }
  for (const Visit& visit : visits_) visit.place.group->tidy();
}

void KeyedLane::list_visits(stage::Values& pairs) {
  hashes_.resize(pairs.size());
  firsts_.resize(pairs.size());
  logic_.keys().hash_keys(pairs, hashes_.data());
  logic_.keys().find_repeats(pairs, hashes_.data(), firsts_.data());
  repeats_.assign(pairs.size(), 0);
  for (const std::uint32_t first : firsts_) ++repeats_[first];
  visits_.clear();
  for (std::uint32_t row = 0; row < pairs.size(); ++row) {
    if (repeats_[row] == 0) continue;
    const auto id = static_cast<std::uint32_t>(detail::key_group_of(hashes_[row]));
    visits_.push_back({{&group(id), id, 0}, row, repeats_[row]});
  }
}

void KeyedLane::find_places(stage::Values& pairs) {
  constexpr std::size_t kPrefetchDistance = 8;
  for (std::size_t i = 0; i < visits_.size(); ++i) {
    const Visit& far = visits_[std::min(i + (2 * kPrefetchDistance), visits_.size() - 1)];
    const Visit& near = visits_[std::min(i + kPrefetchDistance, visits_.size() - 1)];
    far.place.group->prefetch_index(hashes_[far.first_row]);
    near.place.group->prefetch_slot(hashes_[near.first_row]);
    auto& [place, row, rows] = visits_[i];
    key_.clear();
    logic_.keys().encode_key(pairs, row, key_);
    place.index =
        place.group->find(state::KeyBytes(key_.bytes()), static_cast<std::uint32_t>(hashes_[row]), true).value_or(0);
    prefetch_entry(place.keyed().value.entry.get());
  }
}

state::KeyGroupState& KeyedLane::group(std::size_t id) {
  if (by_id_[id] == nullptr) by_id_[id] = &groups_.try_emplace(id, logic_, limits_).first->second;
  return *by_id_[id];
}

void KeyedLane::settle(const Place& place) {
  auto& [key, slot] = place.keyed();
  const stage::Schedule needs = slot.entry->schedule();
  state::Promises& promises = slot.promises;
  if (needs.event_time < std::min(promises.event_wake, kEndOfGlobalWindow)) {
    promises.event_wake = needs.event_time;
    by_event_time_.push({needs.event_time, slot.hash, place.key_group, key.copy()});
  }
  if (needs.processing_time < promises.processing_wake) {
    promises.processing_wake = needs.processing_time;
    by_processing_time_.push({needs.processing_time, slot.hash, place.key_group, key.copy()});
  }
  // The lane's watermark does not pass a key's wake time before waking it, so only an earlier hold needs counting.
  const Timestamp hold = needs.hold < std::min(needs.event_time, kMaxTimestamp) ? needs.hold : kNoTime;
  if (hold != promises.hold) {
    std::map<Timestamp, std::int64_t>& holds = place.group->holds;
    if (promises.hold != kNoTime && --holds[promises.hold] == 0) holds.erase(promises.hold);
    if (hold != kNoTime) ++holds[hold];
    promises.hold = hold;
  }
  place.group->close(slot);
}

void KeyedLane::fire(LaneHost& host) {
  constexpr std::size_t kWakesPerTask = 1024;
  if (host.lane_watermark() > kEndOfGlobalWindow) return finish_group(host);
  for (std::size_t woken = 0; woken < kWakesPerTask; woken += due_.size()) {
    if (!wake_some(by_event_time_, host.lane_watermark(), &state::Promises::event_wake, host) &&
        !wake_some(by_processing_time_, host.now() + Duration(1), &state::Promises::processing_wake, host))
      break;
  }
}

/// Several at a time, so that their cache misses overlap.
bool KeyedLane::wake_some(state::WakeQueue& queue, Timestamp limit, Timestamp state::Promises::* promise,
                          LaneHost& host) {
  constexpr std::size_t kAtOnce = 16;
  due_.clear();
  while (due_.size() < kAtOnce) {
    std::optional<state::WakeQueue::Wake> next = queue.pop_before(limit, limits_);
    if (!next) break;
    group(next->key_group).prefetch_index(next->hash);
    due_.push_back(std::move(*next));
  }
  for (const state::WakeQueue::Wake& each : due_) group(each.key_group).prefetch_slot(each.hash);
  std::array<const stage::KeyEntry*, kAtOnce> entries{};
  for (std::size_t i = 0; i < due_.size(); ++i) {
    entries[i] = group(due_[i].key_group).likely_entry(due_[i].hash);
    prefetch_entry(entries[i]);
  }
  for (const stage::KeyEntry* entry : entries) {
    if (entry != nullptr) entry->prefetch();
  }
  for (const state::WakeQueue::Wake& each : due_) wake(each, promise, host);
  return !due_.empty();
}

void KeyedLane::wake(const state::WakeQueue::Wake& wake, Timestamp state::Promises::* promise, LaneHost& host) {
  state::KeyGroupState& owner = group(wake.key_group);
  const std::optional<std::size_t> index = owner.find(wake.key, wake.hash, false);
  if (!index) return;
  const Place place{&owner, wake.key_group, *index};
  state::KeyGroupState::Slot& slot = place.keyed().value;
  if (slot.promises.*promise != wake.time) return;
  slot.promises.*promise = kNoTime;
  if (!slot.entry) return;

  owner.open(slot);
  host.keyed_operator().wake(place.state());
  owner.note_input(slot, detail::kNodeOverhead);
  settle(place);
  owner.tidy();
}

void KeyedLane::finish_group(LaneHost& host) {
  by_event_time_ = {};
  by_processing_time_ = {};
  if (groups_.empty()) return;
  if (logic_.has_timers()) {
    groups_.begin()->second.for_each(host.file(),
                                     [&host](stage::KeyState state) { host.keyed_operator().wake(state); });
  }
  by_id_[groups_.begin()->first] = nullptr;
  groups_.erase(groups_.begin());
}

void KeyedLane::spill(SpillWriter& file) {
  for (const std::size_t target = status().bytes / 2; status().bytes > target;) {
    state::WakeQueue& queue =
        by_event_time_.bytes() > by_processing_time_.bytes() ? by_event_time_ : by_processing_time_;
    const auto largest = std::ranges::max_element(groups_, {}, [](const auto& each) { return each.second.bytes(); });
    if (largest != groups_.end() && largest->second.bytes() > queue.bytes()) {
      largest->second.evict(file);
    } else {
      queue.spill(limits_, file);
    }
  }
}

LaneStatus KeyedLane::status() const {
  LaneStatus status{.bytes = by_event_time_.bytes() + by_processing_time_.bytes(),
                    .schedule = {by_event_time_.earliest(), by_processing_time_.earliest()}};
  for (const auto& [id, state] : groups_) {
    status.bytes += state.bytes();
    status.pinned_bytes += state.runs().index_bytes() + (state.holds.size() * (16 + detail::kNodeOverhead));
    status.schedule.include(
        {.event_time = kEndOfGlobalWindow, .hold = state.holds.empty() ? kMaxTimestamp : state.holds.begin()->first});
  }
  return status;
}

void KeyedLane::begin_snapshot(StateSnapshot& into, SpillWriter& file) {
  for (auto& [id, state] : groups_) {
    const auto key_group = static_cast<std::uint32_t>(id);
    state.flush(file);
    for (const state::IndexedRun& run : state.runs().runs()) into.parts.push_back({key_group, run.extent()});
    for (const auto& [time, count] : state.holds) into.holds.push_back({key_group, time, count});
  }
}

// The wake queues are not in a checkpoint, since the entries say what they held.
void KeyedLane::restore(const StateSnapshot::Part& part, const stage::Evolutions& evolutions, SpillWriter& file) {
  const std::size_t key_group = part.key_group;
  const Extent& run = part.data;
  const auto id = static_cast<std::uint32_t>(key_group);
  group(id).restore(run, evolutions, file, [&](const state::RecordKey& key, const state::Promises& promises) {
    if (promises.event_wake != kNoTime)
      by_event_time_.push({promises.event_wake, key.hash, id, state::KeyBytes(key.bytes)});
    if (promises.processing_wake != kNoTime)
      by_processing_time_.push({promises.processing_wake, key.hash, id, state::KeyBytes(key.bytes)});
    for (state::WakeQueue* queue : {&by_event_time_, &by_processing_time_}) {
      if (queue->bytes() > limits_.resident_group_bytes) queue->spill(limits_, file);
    }
  });
}

void KeyedLane::restore(const checkpoint::Hold& hold) { group(hold.key_group).holds[hold.time] = hold.count; }

}  // namespace millrace::engine
