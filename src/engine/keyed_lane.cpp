#include "engine/keyed_lane.h"

#include <algorithm>
#include <array>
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
  constexpr std::size_t kPrefetchDistance = 8;
  stage::KeyedOperator& step = host.keyed_operator();
  const std::size_t rows = pairs.size();
  const std::size_t row_bytes = detail::kNodeOverhead + (pairs.values.bytes() / rows);
  hashes_.resize(rows);
  logic_.keys().hash_keys(pairs.values, hashes_.data());

  std::array<KeyGroupState*, detail::kKeyGroups> groups{};
  for (const std::uint64_t hash : hashes_) {
    KeyGroupState*& each = groups[detail::key_group_of(hash)];
    if (each == nullptr) each = &group(detail::key_group_of(hash));
  }

  places_.clear();
  for (std::size_t row = 0; row < rows; ++row) {
    const std::uint64_t far = hashes_[std::min(row + (2 * kPrefetchDistance), rows - 1)];
    const std::uint64_t near = hashes_[std::min(row + kPrefetchDistance, rows - 1)];
    groups[detail::key_group_of(far)]->prefetch_index(far);
    groups[detail::key_group_of(near)]->prefetch_slot(near);
    const auto id = static_cast<std::uint32_t>(detail::key_group_of(hashes_[row]));
    key_.clear();
    logic_.keys().encode_key(pairs.values, row, key_);
    const std::size_t index =
        groups[id]->find(key_.bytes(), static_cast<std::uint32_t>(hashes_[row]), true).value_or(0);
    places_.push_back({groups[id], id, index});
    prefetch_entry(places_.back().keyed().value.entry.get());
  }

  // Without timers, waking only frees expired windows, which no element can reach.
  const bool has_timers = logic_.has_timers();
  keys_.clear();
  for (const Place& place : places_) {
    KeyGroupState::Slot& slot = place.keyed().value;
    if (!slot.is_open) {
      place.group->open(slot);
      slot.entry->prefetch();
      // A key's timers come before its later elements, whichever the scheduler got to first.
      const stage::Schedule promised{slot.promises.event_wake.value_or(kNoTime),
                                     slot.promises.processing_wake.value_or(kNoTime)};
      if (has_timers && promised.is_due(host.lane_watermark(), host.now())) step.wake(place.state());
    }
    keys_.push_back(place.state());
  }
  host.set_keys(keys_);
  host.input().deliver(pairs);

  for (const Place& place : places_) place.group->note_input(place.keyed().value, row_bytes);
  for (const Place& place : places_) {
    if (!place.keyed().value.is_open) continue;
    step.after_batch(place.state());
    settle(place);
  }
  for (KeyGroupState* each : groups) {
    if (each != nullptr) each->tidy();
  }
}

void KeyedLane::settle(const Place& place) {
  auto& [key, slot] = place.keyed();
  const stage::Schedule needs = slot.entry->schedule();
  Promises& promises = slot.promises;
  if (needs.event_time < promises.event_wake.value_or(kEndOfGlobalWindow)) {
    promises.event_wake = needs.event_time;
    by_event_time_.push({needs.event_time, slot.hash, place.key_group, key});
  }
  if (needs.processing_time < promises.processing_wake.value_or(kNoTime)) {
    promises.processing_wake = needs.processing_time;
    by_processing_time_.push({needs.processing_time, slot.hash, place.key_group, key});
  }

  // The lane's watermark does not pass a key's wake time before waking it, so only an earlier hold needs counting.
  const auto hold = needs.hold < std::min(needs.event_time, kMaxTimestamp) ? std::optional(needs.hold) : std::nullopt;
  if (hold != promises.hold) {
    std::map<Timestamp, std::int64_t>& holds = place.group->holds;
    if (promises.hold && --holds[*promises.hold] == 0) holds.erase(*promises.hold);
    if (hold) ++holds[*hold];
    promises.hold = hold;
  }
  place.group->close(slot);
}

void KeyedLane::fire(LaneHost& host) {
  constexpr std::size_t kWakesPerTask = 1024;
  if (host.lane_watermark() > kEndOfGlobalWindow) return finish_group(host);
  for (std::size_t woken = 0; woken < kWakesPerTask; ++woken) {
    if (const auto by_event = by_event_time_.pop_before(host.lane_watermark(), limits_)) {
      wake(*by_event, &Promises::event_wake, host);
    } else if (const auto by_clock = by_processing_time_.pop_before(host.now() + Duration(1), limits_)) {
      wake(*by_clock, &Promises::processing_wake, host);
    } else {
      break;
    }
  }
}

void KeyedLane::wake(const WakeQueue::Wake& wake, std::optional<Timestamp> Promises::* promise, LaneHost& host) {
  KeyGroupState& owner = group(wake.key_group);
  const std::optional<std::size_t> index = owner.find(wake.key, wake.hash, false);
  if (!index) return;
  const Place place{&owner, wake.key_group, *index};
  KeyGroupState::Slot& slot = place.keyed().value;
  if (slot.promises.*promise != wake.time) return;
  (slot.promises.*promise).reset();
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
  groups_.erase(groups_.begin());
}

void KeyedLane::spill(SpillWriter& file) {
  for (const std::size_t target = status().bytes / 2; status().bytes > target;) {
    WakeQueue& queue = by_event_time_.bytes() > by_processing_time_.bytes() ? by_event_time_ : by_processing_time_;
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

void KeyedLane::snapshot(StateSnapshot& into, SpillWriter& file) {
  for (auto& [id, state] : groups_) {
    const auto key_group = static_cast<std::uint32_t>(id);
    state.flush(file);
    for (const IndexedRun& run : state.runs().runs()) into.parts.push_back({key_group, run.extent()});
    for (const auto& [time, count] : state.holds) into.holds.push_back({key_group, time, count});
  }
}

// The wake queues are not in a checkpoint, since the entries say what they held.
void KeyedLane::restore(std::size_t key_group, const Extent& run, const stage::Evolutions& evolutions,
                        SpillWriter& file) {
  const auto id = static_cast<std::uint32_t>(key_group);
  group(id).restore(run, evolutions, file, [&](const RecordKey& key, const Promises& promises) {
    if (promises.event_wake) by_event_time_.push({*promises.event_wake, key.hash, id, std::string(key.bytes)});
    if (promises.processing_wake)
      by_processing_time_.push({*promises.processing_wake, key.hash, id, std::string(key.bytes)});
    for (WakeQueue* queue : {&by_event_time_, &by_processing_time_}) {
      if (queue->bytes() > limits_.resident_group_bytes) queue->spill(limits_, file);
    }
  });
}

void KeyedLane::restore(const checkpoint::Hold& hold) { group(hold.key_group).holds[hold.time] = hold.count; }

}  // namespace millrace::engine
