#include "engine/lanes/keyed_lane.h"

#include <algorithm>
#include <utility>

#include "millrace/base/hash.h"
#include "stage/keyed_driver.h"

namespace millrace::engine {
namespace {

constexpr std::size_t kWakesPerTask = 1024;

}  // namespace

/// The keys of the batch that is being absorbed, as `drive_keyed_batch` takes them.
class KeyedLane::BatchKeys {
 public:
  BatchKeys(KeyedLane& lane, stage::Batch& pairs, LaneHost& host, Rows rows)
      : lane_(lane), keys_(lane.batch_keys_), pairs_(pairs), host_(host), ends_keys_(rows == Rows::kLastOfTheirKeys) {}

  std::size_t size() const { return keys_.size(); }
  bool is_open(std::size_t key) const { return keys_[key].address.slot().is_open; }
  stage::KeyState state(std::size_t key) const { return keys_[key].address.state(); }

  void close(std::size_t key) {
    if (ends_keys_) host_.keyed_operator().wake(state(key));
    lane_.reschedule(keys_[key].address);
  }

  stage::Schedule open(std::size_t key) {
    const SlotAddress& address = keys_[key].address;
    address.group->open(address.index);
    const state::EntrySlot& slot = address.slot();
    return {slot.registered.event_wake, slot.registered.processing_wake};
  }

  void deliver() {
    const std::size_t row_bytes = detail::kNodeOverhead + (pairs_.values.bytes() / pairs_.size());
    std::vector<stage::KeyState>& states = lane_.row_states_;
    states.resize(pairs_.size());
    for (const KeyRows& key : keys_) {
      key.address.group->note_input(key.address.slot(), key.rows * row_bytes);
      states[key.first_row] = key.address.state();
    }
    for (std::size_t row = 0; row < states.size(); ++row) states[row] = states[lane_.firsts_[row]];
    host_.set_keys(states);
    host_.input().deliver(pairs_);
    if (ends_keys_) host_.set_lane_watermark(kMaxTimestamp);
  }

 private:
  KeyedLane& lane_;
  std::span<const KeyRows> keys_;
  stage::Batch& pairs_;
  LaneHost& host_;
  bool ends_keys_;
};

KeyedLane::KeyedLane(const stage::KeyedLogic& logic, const state::SpillLimits& limits)
    : logic_(logic),
      limits_(limits),
      pages_({limits.page_bytes, limits.cell_bytes}, limits.page_cache_bytes),
      by_event_time_(limits),
      by_processing_time_(limits) {}

void KeyedLane::absorb(stage::Batch& pairs, LaneHost& host, Rows rows) {
  start_task(host.file());
  list_keys(pairs.values);
  find_slots(pairs.values);
  BatchKeys keys(*this, pairs, host, rows);
  stage::drive_keyed_batch(host.keyed_operator(), logic_, keys);
  for (const KeyRows& key : batch_keys_) key.address.group->remove_empty_slots();
}

void KeyedLane::list_keys(stage::Values& pairs) {
  hashes_.resize(pairs.size());
  firsts_.resize(pairs.size());
  logic_.keys().hash_keys(pairs, hashes_.data());
  logic_.keys().find_repeats(pairs, hashes_.data(), firsts_.data());
  repeats_.assign(pairs.size(), 0);
  for (const std::uint32_t first : firsts_) ++repeats_[first];
  batch_keys_.clear();
  for (std::uint32_t row = 0; row < pairs.size(); ++row) {
    if (repeats_[row] == 0) continue;
    const auto id = static_cast<std::uint32_t>(detail::key_group_of(hashes_[row]));
    batch_keys_.push_back({{&group(id), id, 0}, row, repeats_[row]});
  }
}

void KeyedLane::find_slots(stage::Values& pairs) {
  constexpr std::size_t kPrefetchDistance = 8;
  const std::size_t count = batch_keys_.size();
  const auto prefetch_index = [this](const KeyRows& key) { key.address.group->prefetch_index(hashes_[key.first_row]); };
  const auto prefetch_slot = [this](const KeyRows& key) { key.address.group->prefetch_slot(hashes_[key.first_row]); };

  // A stream's batch may have only a few keys, so the misses of the first ones must overlap too.
  for (std::size_t i = 0; i < std::min(2 * kPrefetchDistance, count); ++i) prefetch_index(batch_keys_[i]);
  for (std::size_t i = 0; i < std::min(kPrefetchDistance, count); ++i) prefetch_slot(batch_keys_[i]);
  for (std::size_t i = 0; i < count; ++i) {
    if (i + (2 * kPrefetchDistance) < count) prefetch_index(batch_keys_[i + (2 * kPrefetchDistance)]);
    if (i + kPrefetchDistance < count) prefetch_slot(batch_keys_[i + kPrefetchDistance]);
    auto& [address, row, rows] = batch_keys_[i];
    key_.clear();
    logic_.keys().encode_key(pairs, row, key_);
    address.index =
        address.group->find(state::KeyBytes(key_.bytes()), static_cast<std::uint32_t>(hashes_[row]), true).value_or(0);
    state::prefetch_entry(address.slot().entry.get());
  }
  for (const KeyRows& key : batch_keys_) {
    if (const stage::KeyEntry* entry = key.address.slot().entry.get()) entry->prefetch();
  }
}

state::KeyGroupState& KeyedLane::group(std::uint32_t id) {
  if (by_id_[id] == nullptr) by_id_[id] = &groups_.try_emplace(id, logic_, limits_, pages_.store(id)).first->second;
  return *by_id_[id];
}

void KeyedLane::reschedule(const SlotAddress& address) {
  state::EntrySlot& slot = address.slot();
  const stage::Schedule needs = slot.entry->schedule();
  state::RegisteredTimes& registered = slot.registered;
  if (needs.event_time < std::min(registered.event_wake, kEndOfGlobalWindow)) {
    registered.event_wake = needs.event_time;
    by_event_time_.push({needs.event_time, slot.hash, address.key_group, address.key().copy()});
  }
  if (needs.processing_time < registered.processing_wake) {
    registered.processing_wake = needs.processing_time;
    by_processing_time_.push({needs.processing_time, slot.hash, address.key_group, address.key().copy()});
  }
  // The lane's watermark does not pass a key's wake time before waking it, so only an earlier hold needs counting.
  const Timestamp hold = needs.hold < std::min(needs.event_time, kMaxTimestamp) ? needs.hold : kNoTime;
  if (hold != registered.hold) {
    if (registered.hold != kNoTime) address.group->holds().add(registered.hold, -1);
    if (hold != kNoTime) address.group->holds().add(hold, 1);
    registered.hold = hold;
  }
  address.group->close(slot);
}

void KeyedLane::fire(LaneHost& host) {
  start_task(host.file());
  if (host.lane_watermark() > kEndOfGlobalWindow) {
    finish_group(host);
    return;
  }
  const std::size_t most = std::clamp<std::size_t>(host.firing_limit(), 1, kWakesPerTask);
  for (std::size_t woken = 0; woken < most; woken += due_.size()) {
    const std::size_t left = most - woken;
    if (!wake_some(by_event_time_, host.lane_watermark(), &state::RegisteredTimes::event_wake, left, host) &&
        !wake_some(by_processing_time_, host.now() + Duration(1), &state::RegisteredTimes::processing_wake, left, host))
      break;
  }
}

/// Wakes several keys at a time, so that their cache misses overlap. Returns whether any was due.
bool KeyedLane::wake_some(state::WakeQueue& queue, Timestamp limit, WakeTime wake_time, std::size_t most,
                          LaneHost& host) {
  constexpr std::size_t kAtOnce = 16;
  due_.clear();
  while (due_.size() < std::min(kAtOnce, most)) {
    std::optional<state::WakeQueue::Wake> next = queue.pop_before(limit);
    if (!next) break;
    group(next->key_group).prefetch_index(next->hash);
    due_.push_back(std::move(*next));
  }
  if (due_.empty()) return false;

  for (const state::WakeQueue::Wake& each : due_) group(each.key_group).prefetch_slot(each.hash);
  std::array<const stage::KeyEntry*, kAtOnce> entries{};
  for (std::size_t i = 0; i < due_.size(); ++i) {
    entries[i] = group(due_[i].key_group).likely_entry(due_[i].hash);
    state::prefetch_entry(entries[i]);
  }
  for (const stage::KeyEntry* entry : entries) {
    if (entry != nullptr) entry->prefetch();
  }
  for (const state::WakeQueue::Wake& each : due_) wake(each, wake_time, host);
  return true;
}

void KeyedLane::wake(const state::WakeQueue::Wake& wake, WakeTime wake_time, LaneHost& host) {
  state::KeyGroupState& owner = group(wake.key_group);
  const std::optional<std::uint32_t> index = owner.find(wake.key, wake.hash, false);
  if (!index) return;
  const SlotAddress address{&owner, wake.key_group, *index};
  state::EntrySlot& slot = address.slot();
  if (slot.registered.*wake_time != wake.time) return;
  if (!slot.entry) {
    // The times of a slot with no entry are never stored, so it need not be opened.
    slot.registered.*wake_time = kNoTime;
    return;
  }

  owner.open(*index);
  slot.registered.*wake_time = kNoTime;
  wake_slot(address, host);
}

/// The slot must be open.
void KeyedLane::wake_slot(const SlotAddress& address, LaneHost& host) {
  host.keyed_operator().wake(address.state());
  host.count_fired(1);
  address.group->note_input(address.slot(), detail::kNodeOverhead);
  reschedule(address);
  address.group->remove_empty_slots();
}

void KeyedLane::finish_group(LaneHost& host) {
  if (!are_last_wakes_queued_) {
    earliest_dropped_wake_ = std::min(earliest_dropped_wake_.value_or(kNoTime), by_event_time_.earliest());
    by_event_time_ = state::WakeQueue(limits_);
  }
  by_processing_time_ = state::WakeQueue(limits_);
  if (groups_.empty()) return;
  const std::uint32_t id = groups_.begin()->first;
  state::Slice slice = state::Slice::of(limits_);
  if (!save_group(id, slice, host.file())) return;
  if (logic_.has_timers() && !wake_all_keys(id, host)) return;
  pages_.clear(id);
  by_id_[id] = nullptr;
  groups_.erase(id);
}

/// Returns whether the group is done. If it has too many keys for one task, they are queued and woken as at any other
/// time, so that a checkpoint in between has just those that are left.
bool KeyedLane::wake_all_keys(std::uint32_t id, LaneHost& host) {
  state::KeyGroupState& owner = group(id);
  const std::size_t limit = std::max<std::size_t>(host.firing_limit(), 1);
  if (!are_last_wakes_queued_ && owner.most_keys() <= limit) {
    owner.for_each(host.file(), [&host](stage::KeyState state) {
      host.keyed_operator().wake(state);
      host.count_fired(1);
    });
    return true;
  }
  if (!are_last_wakes_queued_) {
    owner.list_keys([&](const state::RecordKey& key) {
      by_event_time_.push({kEndOfGlobalWindow, key.hash, id, state::KeyBytes(key.bytes)});
      spill_if_large(by_event_time_, host.file());
    });
    are_last_wakes_queued_ = true;
  }
  for (std::size_t taken = 0; taken < std::min(limit, kWakesPerTask); ++taken) {
    const std::optional<state::WakeQueue::Wake> next = by_event_time_.pop_before(kNoTime);
    if (!next) {
      are_last_wakes_queued_ = false;
      return true;
    }
    const std::optional<std::uint32_t> index = owner.find(next->key, next->hash, false);
    if (!index || !owner.at(*index).value.entry) continue;
    owner.open(*index);
    wake_slot({&owner, id, *index}, host);
  }
  return false;
}

LaneStatus KeyedLane::status() const {
  LaneStatus status{.bytes = pages_.bytes(),
                    .pinned_bytes = pages_.pinned_bytes(),
                    .schedule = {by_event_time_.earliest(), by_processing_time_.earliest()},
                    .is_snapshotting = is_snapshotting_,
                    .wants_compaction = pages_.wants_compaction()};
  for (const state::WakeQueue* queue : {&by_event_time_, &by_processing_time_}) {
    status.bytes += queue->bytes();
    status.wants_compaction |= queue->runs().wants_compaction();
  }
  if (earliest_dropped_wake_ && !groups_.empty()) status.schedule.include({.event_time = *earliest_dropped_wake_});
  for (const auto& [id, each] : groups_) {
    status.bytes += each.bytes();
    status.pinned_bytes += each.runs().memory_bytes() + each.holds().bytes();
    status.schedule.include({.event_time = kEndOfGlobalWindow, .hold = each.holds().earliest()});
    status.wants_compaction |= each.is_evicting() || each.runs().wants_compaction();
  }
  return status;
}

std::vector<state::RunStack*> KeyedLane::run_stacks() {
  std::vector<state::RunStack*> stacks{&by_event_time_.runs(), &by_processing_time_.runs()};
  stacks.reserve(stacks.size() + groups_.size());
  for (auto& [id, each] : groups_) stacks.push_back(&each.runs());
  return stacks;
}

void KeyedLane::limit_indexes() {
  if (status().pinned_bytes <= limits_.index_bytes) return;
  std::vector<state::StateRuns*> stacks;
  stacks.reserve(groups_.size());
  for (auto& [id, each] : groups_) stacks.push_back(&each.runs());
  state::StateRuns::limit_indexes(stacks, limits_.index_bytes);
}

void KeyedLane::spill(SpillWriter& file) {
  start_task(file);
  state::Slice slice = state::Slice::for_spilling(limits_);
  state::RunStack::catch_up(run_stacks(), slice, file);
  for (const std::size_t target = status().bytes / 2; !slice.is_spent() && status().bytes > target;)
    spill_largest(slice, file);
  limit_indexes();
}

void KeyedLane::spill_largest(state::Slice& slice, SpillWriter& file) {
  state::KeyGroupState* largest = nullptr;
  for (auto& [id, each] : groups_) {
    if (each.is_evicting()) {
      each.evict(slice, file);
      return;
    }
    if (largest == nullptr || each.bytes() > largest->bytes()) largest = &each;
  }
  const std::size_t group_bytes = largest == nullptr ? 0 : largest->bytes();
  state::WakeQueue& queue = by_event_time_.bytes() > by_processing_time_.bytes() ? by_event_time_ : by_processing_time_;
  if (pages_.bytes() > std::max(group_bytes, queue.bytes())) {
    const std::uint64_t before = file.bytes_written();
    pages_.spill();
    slice.spend_on_record(file.bytes_written() - before);
  } else if (largest != nullptr && group_bytes > queue.bytes()) {
    largest->evict(slice, file);
  } else {
    queue.spill(slice, file);
  }
}

void KeyedLane::compact(SpillWriter& file) {
  start_task(file);
  state::Slice slice = state::Slice::of(limits_);
  for (auto& [id, each] : groups_) {
    if (each.is_evicting()) each.evict(slice, file);
  }
  if (!slice.is_spent() && pages_.wants_compaction()) {
    pages_.compact();
  } else {
    state::RunStack::compact(run_stacks(), slice, file);
  }
  limit_indexes();
}

// The wake queues are not in a checkpoint, since the entries say what they held.
void KeyedLane::begin_snapshot(StateSnapshot& into, SpillWriter&) {
  if (groups_.empty()) return;
  snapshot_ = &into;
  is_snapshotting_ = true;
  pages_.begin_snapshot();
  for (auto& [id, each] : groups_) each.begin_snapshot();
}

void KeyedLane::write_snapshot(SpillWriter& file) {
  start_task(file);
  state::Slice slice = state::Slice::of(limits_);
  if (snapshot_ != nullptr) {
    for (const auto& [id, each] : groups_) {
      if (!save_group(id, slice, file)) return;
    }
    pages_.finish_snapshot([this](std::uint32_t id, const Extent& segment) {
      snapshot_->parts.push_back({id, segment, checkpoint::PartKind::kPages});
    });
    snapshot_ = nullptr;
    for (state::RunStack* stack : run_stacks()) stack->owe_merge_if_behind();
  }
  // Each snapshot adds runs, so a job that has no time left for compaction must not go on to the next.
  is_snapshotting_ = !state::RunStack::make_owed_merges(run_stacks(), slice, file);
  limit_indexes();
}

bool KeyedLane::save_group(std::uint32_t id, state::Slice& slice, SpillWriter& file) {
  if (!group(id).is_snapshotting()) return true;
  std::optional<std::vector<Extent>> runs = group(id).write_snapshot(
      slice, file, [this, id](Timestamp time, std::int64_t count) { snapshot_->holds.push_back({id, time, count}); });
  if (!runs) return false;
  for (Extent& run : *runs) snapshot_->parts.push_back({id, std::move(run)});
  return true;
}

void KeyedLane::restore(const StateSnapshot::Part& part, const stage::Evolutions&, SpillWriter& file) {
  start_task(file);
  const std::uint32_t id = part.key_group;
  state::KeyGroupState& owner = group(id);
  if (part.kind == checkpoint::PartKind::kPages) {
    pages_.restore(id, part.data);
    return;
  }
  owner.restore(part.data, [&](const state::RecordKey& key, const state::RegisteredTimes& registered) {
    if (registered.event_wake != kNoTime)
      by_event_time_.push({registered.event_wake, key.hash, id, state::KeyBytes(key.bytes)});
    if (registered.processing_wake != kNoTime)
      by_processing_time_.push({registered.processing_wake, key.hash, id, state::KeyBytes(key.bytes)});
    spill_if_large(by_event_time_, file);
    spill_if_large(by_processing_time_, file);
  });
  limit_indexes();
}

/// Bounds a queue and its runs within a call that adds a wake for each of many keys.
void KeyedLane::spill_if_large(state::WakeQueue& queue, SpillWriter& file) const {
  if (queue.bytes() <= limits_.resident_group_bytes) return;
  state::Slice slice = state::Slice::unlimited();
  queue.spill(slice, file);
  state::RunStack::catch_up(std::array{&queue.runs()}, slice, file);
}

void KeyedLane::restore(const checkpoint::Hold& hold) { group(hold.key_group).holds().add(hold.time, hold.count); }

void KeyedLane::finish_restore(const stage::Evolutions& evolutions, SpillWriter& file) {
  start_task(file);
  for (auto& [id, each] : groups_) {
    if (evolutions.empty() && !pages_.has_pages(id)) continue;
    each.review_restored(evolutions, file,
                         [this, key_group = id](const stage::KeyEntry& entry) { pages_.confirm(key_group, entry); });
  }
  pages_.finish_restore();
  limit_indexes();
}

}  // namespace millrace::engine
