#include "state/state_runs.h"

#include <algorithm>
#include <utility>

#include "millrace/base/hash.h"

namespace millrace::state {
namespace {

constexpr std::uint64_t kIndexBlockBytes = 4096;
constexpr std::size_t kKeysPerFilterWord = 5;

/// Five bits of one word, so that a look-up touches one cache line. About one absent key in a hundred passes.
std::uint64_t filter_bits(std::uint32_t hash) {
  std::uint64_t choices = detail::hash_integer(hash);
  std::uint64_t bits = 0;
  for (int i = 0; i < 5; ++i, choices >>= 6U) bits |= std::uint64_t{1} << (choices & 63U);
  return bits;
}

}  // namespace

IndexedRun::IndexedRun(std::size_t expected_keys) : filter_((expected_keys / kKeysPerFilterWord) + 1) {}

void IndexedRun::note(std::uint32_t hash, std::uint64_t offset) {
  // Records of one hash share a block.
  if (keys_++ == 0 || (hash != last_hash_ && offset - block_offsets_.back() >= kIndexBlockBytes)) {
    block_hashes_.push_back(hash);
    block_offsets_.push_back(offset);
  }
  last_hash_ = hash;
  filter_[filter_word(hash)] |= filter_bits(hash);
}

bool IndexedRun::find(const RecordKey& key, std::string& value) const {
  const std::uint64_t bits = filter_bits(key.hash);
  if ((filter_[filter_word(key.hash)] & bits) != bits) return false;
  const auto next = static_cast<std::size_t>(std::ranges::upper_bound(block_hashes_, key.hash) - block_hashes_.begin());
  if (next == 0) return false;
  const std::uint64_t start = block_offsets_[next - 1];
  const std::uint64_t end = next == block_offsets_.size() ? extent_.size : block_offsets_[next];
  for (RunReader reader(extent_.part(start, end - start), 2 * kIndexBlockBytes); !reader.done(); reader.advance()) {
    if (reader.key().hash > key.hash) break;
    if (reader.key().hash != key.hash || reader.key().bytes != key.bytes) continue;
    reader.append_values_to(value);
    return true;
  }
  return false;
}

std::size_t IndexedRun::bytes() const {
  return sizeof *this + (block_hashes_.capacity() * sizeof(std::uint32_t)) +
         ((block_offsets_.capacity() + filter_.capacity()) * sizeof(std::uint64_t));
}

void IndexedRunWriter::add(const RecordKey& key, std::string_view value) {
  run_.note(key.hash, writer_.size());
  writer_.add(key, value.empty() ? 0 : 1, value);
}

IndexedRun IndexedRunWriter::finish() && {
  run_.set_extent(writer_.finish());
  return std::move(run_);
}

std::size_t StateRuns::index_bytes() const {
  std::size_t total = 0;
  for (const IndexedRun& run : runs_) total += run.bytes();
  return total;
}

void StateRuns::find(const RecordKey& key, std::string& value) const {
  value.clear();
  for (auto run = runs_.rbegin(); run != runs_.rend() && !run->find(key, value); ++run) {
  }
}

void StateRuns::add(IndexedRun run) {
  if (run.keys() != 0) runs_.push_back(std::move(run));
}

void StateRuns::compact(std::size_t page_bytes, SpillWriter& file) {
  // By keys as well as bytes, since removals are small.
  std::size_t first = runs_.size();
  std::uint64_t bytes = 0;
  std::size_t keys = 0;
  for (; first > 0; --first) {
    const IndexedRun& older = runs_[first - 1];
    if (keys != 0 && 2 * bytes < older.extent().size && 2 * keys < older.keys()) break;
    bytes += older.extent().size;
    keys += older.keys();
  }
  if (first + 1 >= runs_.size()) return;

  IndexedRunWriter merged(keys, file);
  scan(first, page_bytes, [&merged](const RecordKey& key, std::string_view value) { merged.add(key, value); });
  runs_.erase(runs_.begin() + static_cast<std::ptrdiff_t>(first), runs_.end());
  add(std::move(merged).finish());
}

void StateRuns::for_each(std::size_t page_bytes,
                         const std::function<void(const RecordKey&, std::string_view)>& visit) const {
  scan(0, page_bytes, visit);
}

void StateRuns::scan(std::size_t first, std::size_t page_bytes,
                     const std::function<void(const RecordKey&, std::string_view)>& visit) const {
  std::vector<Extent> extents;
  for (std::size_t i = first; i < runs_.size(); ++i) extents.push_back(runs_[i].extent());
  std::string key_bytes;
  std::string value;
  std::ranges::reverse(extents);  // The newest record of a key is the one that counts.
  for (RunMerger merger(extents, page_bytes); !merger.done();) {
    RecordKey key = merger.current().key();
    key.bytes = key_bytes = key.bytes;
    value.clear();
    merger.current().append_values_to(value);
    if (!value.empty() || first != 0) visit(key, value);
    while (!merger.done() && merger.current().key() == key) merger.advance();
  }
}

}  // namespace millrace::state
