#include "state/run_index.h"

#include <algorithm>
#include <utility>

#include "millrace/base/hash.h"

namespace millrace::state {
namespace {

constexpr std::uint64_t kIndexBlockBytes = 4096;
constexpr std::size_t kKeysPerFilterWord = 5;

/// Chooses five bits of one word, so that a look-up touches one cache line. About one absent key in a hundred passes.
std::uint64_t filter_bits(std::uint32_t hash) {
  std::uint64_t choices = detail::hash_integer(hash);
  std::uint64_t bits = 0;
  for (int i = 0; i < 5; ++i) {
    bits |= std::uint64_t{1} << (choices & 63U);
    choices >>= 6U;
  }
  return bits;
}

template <class T>
void keep_every_other(std::vector<T>& items) {
  std::vector<T> kept((items.size() + 1) / 2);
  for (std::size_t i = 0; i < kept.size(); ++i) kept[i] = items[2 * i];
  items = std::move(kept);
}

}  // namespace

void RunIndex::add(std::uint32_t hash, std::uint64_t offset) {
  // Records of one hash share a block.
  if (keys_ == 0 || (hash != last_hash_ && offset - block_offsets_.back() >= kIndexBlockBytes)) {
    block_hashes_.push_back(hash);
    block_offsets_.push_back(offset);
  }
  ++keys_;
  last_hash_ = hash;
  if (filter_.empty()) {
    unfiltered_hashes_.push_back(hash);
  } else {
    filter_[filter_word(hash)] |= filter_bits(hash);
  }
}

void RunIndex::size_filter(std::size_t expected_keys) {
  unfolded_words_ = (expected_keys / kKeysPerFilterWord) + 1;
  filter_.resize(unfolded_words_);
  for (const std::uint32_t hash : std::exchange(unfiltered_hashes_, {}))
    filter_[filter_word(hash)] |= filter_bits(hash);
}

bool RunIndex::find(const Extent& run, const RecordKey& key, std::string& value) const {
  const std::uint64_t bits = filter_bits(key.hash);
  if ((filter_[filter_word(key.hash)] & bits) != bits) return false;
  const auto next = static_cast<std::size_t>(std::ranges::upper_bound(block_hashes_, key.hash) - block_hashes_.begin());
  if (next == 0) return false;
  const std::uint64_t start = block_offsets_[next - 1];
  const std::uint64_t end = next == block_offsets_.size() ? run.size : block_offsets_[next];
  for (RunReader reader(run.part(start, end - start), 2 * kIndexBlockBytes); !reader.done(); reader.advance()) {
    if (reader.key().hash > key.hash) break;
    if (reader.key().hash != key.hash || reader.key().bytes != key.bytes) continue;
    reader.append_values_to(value);
    return true;
  }
  return false;
}

void RunIndex::coarsen() {
  keep_every_other(block_hashes_);
  keep_every_other(block_offsets_);
  if (filter_.size() == 1) return;
  for (std::size_t word = 1; word < filter_.size(); word += 2) filter_[word - 1] |= filter_[word];
  keep_every_other(filter_);
  ++folds_;
}

std::size_t RunIndex::heap_bytes() const {
  return (block_hashes_.capacity() * sizeof(std::uint32_t)) +
         ((block_offsets_.capacity() + filter_.capacity()) * sizeof(std::uint64_t));
}

}  // namespace millrace::state
