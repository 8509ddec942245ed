#include "state/key_group_state.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace millrace::state {

namespace {

void encode_promises(const Promises& promises, Encoder& out) {
  for (const Timestamp time : {promises.event_wake, promises.processing_wake, promises.hold})
    encode(time == kNoTime ? std::nullopt : std::optional(time), out);
}

Promises decode_promises(Decoder& in) {
  const auto next = [&in] { return decode<std::optional<Timestamp>>(in).value_or(kNoTime); };
  return {next(), next(), next()};
}

}  // namespace

std::optional<std::size_t> KeyGroupState::find(const KeyBytes& key, std::uint32_t hash, bool create) {
  const std::uint32_t found = table_.find_if(hash, [&key](const KeyBytes& stored) { return stored == key; });
  if (found != stage::KeyIndex::kVacant) return found;
  Slot slot{.hash = hash};
  if (!table_has_all_) {
    runs_.find({{}, hash, key.view()}, scratch_);
    slot.is_stored = !scratch_.empty();
  }
  if (slot.is_stored) {
    Decoder in(scratch_);
    slot.promises = decode_promises(in);
    slot.entry = logic_->decode_entry(in, {});
    measure(slot);
  } else if (!create) {
    return std::nullopt;
  }
  entry_bytes_ += table_.insert(key.copy(), std::move(slot), hash).key.heap_bytes();
  return table_.entries().size() - 1;
}

void KeyGroupState::open(Slot& slot) {
  if (!slot.entry) slot.entry = logic_->create_entry();
  if (!std::exchange(slot.is_changed, true)) ++changed_;
  slot.is_open = true;
}

// Measuring a large entry after each change would be quadratic. Until what it may have kept adds up to a quarter of it,
// that is assumed instead.
void KeyGroupState::close(Slot& slot) {
  slot.is_open = false;
  if (slot.entry->empty()) {
    slot.entry.reset();
    ++emptied_;
  }
  if (!slot.entry || 4 * slot.unmeasured_bytes >= slot.bytes) measure(slot);
}

void KeyGroupState::measure(Slot& slot) {
  entry_bytes_ -= slot.bytes + std::exchange(slot.unmeasured_bytes, 0);
  slot.bytes = slot.entry ? slot.entry->bytes() : 0;
  entry_bytes_ += slot.bytes;
}

void KeyGroupState::tidy() {
  if (2 * emptied_ <= table_.entries().size()) return;
  stage::KeyTable<KeyBytes, Slot> kept;
  kept.reserve(table_.entries().size() - std::min(emptied_, table_.entries().size()));
  for (auto& [key, slot] : table_.entries()) {
    // The removal of a stored key has yet to be written.
    if (slot.entry || (slot.is_stored && slot.is_changed)) {
      const std::uint32_t hash = slot.hash;
      kept.insert(std::move(key), std::move(slot), hash);
    } else {
      entry_bytes_ -= key.heap_bytes();
      changed_ -= slot.is_changed ? 1 : 0;
    }
  }
  table_ = std::move(kept);
  emptied_ = 0;
}

void KeyGroupState::flush(SpillWriter& file) {
  if (changed_ == 0) return;
  // If most has changed, writing the rest too is cheaper than merging with the old runs.
  const bool writes_all = table_has_all_ && 2 * changed_ >= table_.entries().size();
  if (writes_all) runs_ = {};

  std::vector<std::pair<std::uint32_t, Keyed*>> order;
  for (Keyed& keyed : table_.entries()) {
    Slot& slot = keyed.value;
    const bool is_written = writes_all ? slot.entry != nullptr : slot.is_changed && (slot.entry || slot.is_stored);
    if (is_written) order.emplace_back(slot.hash, &keyed);
    if (!slot.entry && slot.is_stored) ++emptied_;
    slot.is_changed = false;
    slot.is_stored = slot.entry != nullptr;
  }
  changed_ = 0;
  std::ranges::sort(order, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : a.second->key.view() < b.second->key.view();
  });

  IndexedRunWriter run(order.size(), file);
  Encoder value;
  for (const auto& [hash, keyed] : order) {
    value.clear();
    if (keyed->value.entry) {
      encode_promises(keyed->value.promises, value);
      keyed->value.entry->encode(value);
    }
    run.add({{}, hash, keyed->key.view()}, value.bytes());
  }
  runs_.add(std::move(run).finish());
  runs_.compact(limits_->page_bytes, file);
  tidy();
}

void KeyGroupState::evict(SpillWriter& file) {
  flush(file);
  table_ = {};
  entry_bytes_ = emptied_ = 0;
  table_has_all_ = runs_.empty();
}

void KeyGroupState::for_each(SpillWriter& file, const std::function<void(stage::KeyState)>& visit) {
  if (table_has_all_) {
    for (auto& [key, slot] : table_.entries()) {
      if (slot.entry) visit({key.view(), slot.entry.get()});
    }
    return;
  }
  evict(file);
  runs_.for_each(limits_->page_bytes, [&](const RecordKey& key, std::string_view value) {
    Decoder in(value);
    decode_promises(in);
    visit({key.bytes, logic_->decode_entry(in, {}).get()});
  });
}

void KeyGroupState::restore(const Extent& run, const stage::Evolutions& evolutions, SpillWriter& file,
                            const std::function<void(const RecordKey&, const Promises&)>& visit) {
  std::size_t keys = 0;
  for (RunReader reader(run, limits_->page_bytes); !reader.done(); reader.advance()) ++keys;

  IndexedRun unchanged(evolutions.empty() ? keys : 0);
  for (RunReader reader(run, limits_->page_bytes); !reader.done(); reader.advance()) {
    unchanged.note(reader.key().hash, run.size - reader.rest().size);
    scratch_.clear();
    reader.append_values_to(scratch_);
    Decoder in(scratch_);
    if (!scratch_.empty()) visit(reader.key(), decode_promises(in));
  }
  unchanged.set_extent(run);
  table_has_all_ = false;
  if (evolutions.empty()) return runs_.add(std::move(unchanged));

  IndexedRunWriter converted(keys, file);
  for (RunReader reader(run, limits_->page_bytes); !reader.done(); reader.advance()) {
    scratch_.clear();
    reader.append_values_to(scratch_);
    Encoder value;
    if (Decoder in(scratch_); !scratch_.empty()) {
      encode_promises(decode_promises(in), value);
      logic_->decode_entry(in, evolutions)->encode(value);
    }
    converted.add(reader.key(), value.bytes());
  }
  runs_.add(std::move(converted).finish());
}

}  // namespace millrace::state
