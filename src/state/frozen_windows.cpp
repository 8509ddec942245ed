#include "state/frozen_windows.h"

#include <numeric>
#include <span>
#include <utility>

namespace millrace::state {
namespace {

// These are in the units of a slice.
constexpr std::size_t kListingCost = 8;
constexpr std::size_t kValueCost = 16;
constexpr std::size_t kFreeingCost = 32;

void prefetch_ends(std::string_view bytes) {
  __builtin_prefetch(bytes.data());
  __builtin_prefetch(bytes.data() + (bytes.size() / 2));
  __builtin_prefetch(bytes.data() + bytes.size());
}

}  // namespace

ResidentWindows ResidentWindows::extract_passed(Timestamp watermark) {
  ResidentWindows passed;
  while (!encoded.empty() && has_passed(watermark, encoded.begin()->first)) {
    passed.bytes += bytes_of(encoded.begin()->second);
    passed.encoded.insert(passed.encoded.end(), encoded.extract(encoded.begin()));
  }
  while (!tables.empty() && has_passed(watermark, tables.begin()->first)) {
    passed.bytes += bytes_of(*tables.begin()->second);
    passed.tables.insert(passed.tables.end(), tables.extract(tables.begin()));
  }
  bytes -= passed.bytes;
  return passed;
}

void ResidentWindows::add_chunk_to_table(const stage::KeyCodec& keys) {
  // A table fetches ahead for all the rows that it is given, and more than this would push each other out of the cache.
  constexpr std::size_t kRowsAtOnce = 256;
  stage::GroupTable& table = *tables.at(Window());
  bytes -= table.bytes() + log.bytes();
  stage::Batch chunk = log.take_chunk();
  std::vector<std::uint64_t> hashes(chunk.size());
  keys.hash_keys(chunk.values, hashes.data());
  std::vector<std::uint32_t> rows(chunk.size());
  std::iota(rows.begin(), rows.end(), 0);
  for (std::size_t first = 0; first < rows.size(); first += kRowsAtOnce)
    table.add(chunk.values, std::span(rows).subspan(first, std::min(kRowsAtOnce, rows.size() - first)), hashes.data());
  bytes += table.bytes() + log.bytes();
}

bool FrozenWindows::write(Slice& slice, SpillWriter& file) {
  while (!windows_.log.empty() && !slice.is_spent()) {
    const std::size_t rows = windows_.log.rows();
    windows_.add_chunk_to_table(keys_);
    slice.spend((rows - windows_.log.rows()) * kValueCost);
  }
  run_.resume(file);
  while (!windows_.encoded.empty() && !slice.is_spent()) work_on_encoded(slice);
  while (!windows_.tables.empty() && !slice.is_spent()) work_on_table(slice);
  run_.pause();
  return windows_.empty();
}

void FrozenWindows::work_on_encoded(Slice& slice) {
  const auto& [window, encoded] = *windows_.encoded.begin();
  const std::vector<EncodedPairs::Pair>& pairs = encoded.pairs();
  if (phase_ == Phase::kListing) {
    items_.reserve(pairs.size());
    for (const std::size_t end = listed_ + slice.take(pairs.size() - listed_, kListingCost); listed_ < end; ++listed_)
      items_.push_back({pairs[listed_].hash, static_cast<std::uint32_t>(listed_)});
    if (listed_ == pairs.size()) start_writing();
  } else if (!order_.done()) {
    write_pairs(window, pairs, slice);
  } else {
    windows_.bytes -= ResidentWindows::bytes_of(encoded);
    windows_.encoded.erase(windows_.encoded.begin());
    phase_ = Phase::kListing;
  }
}

void FrozenWindows::work_on_table(Slice& slice) {
  const auto& [window, table] = *windows_.tables.begin();
  if (phase_ == Phase::kListing) {
    const stage::KeyIndex::Slots& slots = table->index().slots();
    items_.reserve(table->size());
    for (const std::size_t end = listed_ + slice.take(slots.size() - listed_, kListingCost); listed_ < end; ++listed_) {
      if (slots[listed_].entry != stage::KeyIndex::kVacant)
        items_.push_back({slots[listed_].hash, slots[listed_].entry});
    }
    if (listed_ == slots.size()) start_writing();
  } else if (!order_.done()) {
    write_entries(window, *table, slice);
  } else {
    free_table(*table, slice);
  }
}

void FrozenWindows::free_table(stage::GroupTable& table, Slice& slice) {
  if (phase_ == Phase::kWriting) table_bytes_ = ResidentWindows::bytes_of(table);
  phase_ = Phase::kFreeing;
  const std::size_t count = slice.take(values_to_free_, kFreeingCost);
  values_to_free_ -= count;
  if (table.destroy_some(count) && values_to_free_ != 0) return;
  windows_.bytes -= table_bytes_;
  windows_.tables.erase(windows_.tables.begin());
  values_to_free_ = 0;
  phase_ = Phase::kListing;
}

void FrozenWindows::start_writing() {
  order_.start(std::exchange(items_, {}));
  listed_ = 0;
  phase_ = Phase::kWriting;
}

void FrozenWindows::write_pairs(const Window& window, const std::vector<EncodedPairs::Pair>& pairs, Slice& slice) {
  constexpr std::size_t kPrefetchDistance = 8;
  const std::span<const KeyOrder::Item> items =
      order_.next(slice, [&pairs](std::uint32_t a, std::uint32_t b) { return pairs[a].key().compare(pairs[b].key()); });
  std::size_t next = 0;
  while (next < items.size() && !slice.is_spent()) {
    const RecordKey record{window, items[next].hash, pairs[items[next].index].key()};
    const auto belongs = [&](KeyOrder::Item item) {
      return item.hash == record.hash && pairs[item.index].key() == record.bytes;
    };
    const std::size_t first = next;
    values_.clear();
    do {
      if (next + (2 * kPrefetchDistance) < items.size()) {
        __builtin_prefetch(&pairs[items[next + (2 * kPrefetchDistance)].index]);
        prefetch_ends(pairs[items[next + kPrefetchDistance].index].bytes);
      }
      values_.put_raw(pairs[items[next].index].value());
      ++next;
    } while (next < items.size() && belongs(items[next]) &&
             page_has_room(record, next - first, values_.size(), page_bytes_));
    run_.add(record, next - first, values_.bytes());
    slice.spend_on_record(record.bytes.size() + values_.size() + ((next - first) * kValueCost));
  }
  order_.pop(next);
}

void FrozenWindows::write_entries(const Window& window, const stage::GroupTable& table, Slice& slice) {
  const auto compare = [&table](std::uint32_t a, std::uint32_t b) {
    Encoder first;
    Encoder second;
    table.encode_key(a, first);
    table.encode_key(b, second);
    return first.bytes().compare(second.bytes());
  };
  for (const KeyOrder::Item item : order_.next(slice, compare)) {
    key_.clear();
    table.encode_key(item.index, key_);
    const RecordKey record{window, item.hash, key_.bytes()};
    for (const std::size_t total = table.value_count(item.index); values_written_ < total;) {
      if (slice.is_spent()) return;
      std::size_t count = 0;
      values_.clear();
      for (; values_written_ < total && page_has_room(record, count, values_.size(), page_bytes_); ++count)
        table.encode_value(item.index, values_written_++, values_);
      run_.add(record, count, values_.bytes());
      slice.spend_on_record(key_.size() + values_.size() + (count * kValueCost));
    }
    values_to_free_ += std::exchange(values_written_, 0);
    order_.pop(1);
  }
}

}  // namespace millrace::state
