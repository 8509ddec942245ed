#include "state/encoded_pairs.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "millrace/coders/heap_size.h"

namespace millrace::state {
namespace {

void prefetch_ends(std::string_view bytes) {
  __builtin_prefetch(bytes.data());
  __builtin_prefetch(bytes.data() + (bytes.size() / 2));
  __builtin_prefetch(bytes.data() + bytes.size());
}

}  // namespace

void EncodedPairs::add(const Window& window, std::uint64_t hash, std::size_t key_size, std::string_view pair) {
  if (key_size > UINT32_MAX) throw std::length_error("a key cannot be larger than 4 GiB");
  const auto [entry, is_new] = windows_.try_emplace(window);
  std::vector<Item>& items = entry->second;
  const std::size_t capacity = items.capacity();
  items.push_back({keep(pair), static_cast<std::uint32_t>(hash), static_cast<std::uint32_t>(key_size)});
  bytes_ += ((items.capacity() - capacity) * sizeof(Item)) + (is_new ? sizeof *entry + detail::kNodeOverhead : 0);
}

std::string_view EncodedPairs::keep(std::string_view bytes) {
  constexpr std::size_t kLargestChunk = std::size_t{32} << 10U;
  if (chunks_.empty() || chunks_.back().capacity() - chunks_.back().size() < bytes.size()) {
    // Chunks grow with the total, so that the unused end of the last stays a small share.
    const std::size_t size = std::max(bytes.size(), std::min(bytes_ / 4, kLargestChunk));
    chunks_.emplace_back().reserve(size);
    bytes_ += sizeof(std::vector<char>) + detail::block_size(size);
  }
  std::vector<char>& chunk = chunks_.back();
  chunk.insert(chunk.end(), bytes.begin(), bytes.end());
  return {chunk.data() + chunk.size() - bytes.size(), bytes.size()};
}

void EncodedPairs::write(std::size_t page_bytes, RunWriter& run) {
  constexpr std::ptrdiff_t kPrefetchDistance = 8;
  const auto in_order = [](const Item& a, const Item& b) {
    return a.hash != b.hash ? a.hash < b.hash : a.key() < b.key();
  };
  std::string values;
  for (auto& [window, items] : windows_) {
    // Stable, so that the values of a hot key are read in the order in which they lie.
    if (!std::ranges::is_sorted(items, in_order)) std::ranges::stable_sort(items, in_order);
    for (auto item = items.begin(); item != items.end();) {
      const RecordKey record{window, item->hash, item->key()};
      std::size_t count = 0;
      values.clear();
      do {
        if (items.end() - item > kPrefetchDistance) prefetch_ends(item[kPrefetchDistance].pair);
        values.append(item++->pair.substr(record.bytes.size()));
      } while (page_has_room(record, ++count, values.size(), page_bytes) && item != items.end() &&
               item->hash == record.hash && item->key() == record.bytes);
      run.add(record, count, values);
    }
  }
  *this = {};
}

}  // namespace millrace::state
