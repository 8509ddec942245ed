#include "transforms/join_table.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace millrace::detail {
namespace {

constexpr std::size_t kPrefetchDistance = 16;

/// A small table has many more buckets than rows. A bucket of several rows costs a mispredicted branch, which is most
/// of a look-up that stays in the cache.
constexpr std::size_t kMostSparseBuckets = 65'535;

/// Three bits of a bucket's filter, chosen by bits of the hash that do not choose the bucket.
std::uint32_t filter_bits(std::uint64_t hash) {
  return (1U << ((hash >> 40U) % 32)) | (1U << ((hash >> 45U) % 32)) | (1U << ((hash >> 50U) % 32));
}

stage::Candidates with_hash(stage::Candidates bucket, std::uint64_t hash) {
  constexpr std::size_t kMostScanned = 8;
  if (bucket.size() == 1) return bucket.first(bucket.front().hash == hash ? 1 : 0);
  if (bucket.size() > kMostScanned) {
    const auto found = std::ranges::equal_range(bucket, hash, {}, &stage::BroadcastRow::hash);
    return {found.begin(), found.end()};
  }
  std::size_t lower = 0;
  std::size_t equal = 0;
  for (const stage::BroadcastRow& row : bucket) {
    lower += static_cast<std::size_t>(row.hash < hash);
    equal += static_cast<std::size_t>(row.hash == hash);
  }
  return bucket.subspan(lower, equal);
}

}  // namespace

JoinTable::JoinTable(std::vector<stage::Values> batches, const stage::JoinTagger& side) : batches_(std::move(batches)) {
  std::size_t count = 0;
  for (const stage::Values& batch : batches_) count += batch.size();
  std::vector<std::uint64_t> hashes(count + kPrefetchDistance);
  for (std::size_t row = 0; stage::Values& batch : batches_)
    side.hash_keys(batch, &hashes[std::exchange(row, row + batch.size())]);

  // This is a counting sort. Each bucket's start is first set to its end, and filling in the rows brings it back.
  mask_ = std::bit_ceil(std::max(count / 2, std::min(8 * count, kMostSparseBuckets)) + 1) - 1;
  buckets_.resize(mask_ + 2);
  for (std::size_t row = 0; row < count; ++row) {
    __builtin_prefetch(&buckets_[bucket_of(hashes[row + kPrefetchDistance])]);
    Bucket& bucket = buckets_[bucket_of(hashes[row])];
    ++bucket.start;
    bucket.filter |= filter_bits(hashes[row]);
  }
  for (std::size_t bucket = 1; bucket < buckets_.size(); ++bucket) buckets_[bucket].start += buckets_[bucket - 1].start;
  rows_.resize(count);
  std::size_t row = 0;
  for (const stage::Values& batch : batches_) {
    for (std::size_t each = 0; each < batch.size(); ++each, ++row) {
      __builtin_prefetch(&buckets_[bucket_of(hashes[row + kPrefetchDistance])]);
      __builtin_prefetch(rows_.data() + buckets_[bucket_of(hashes[row + (kPrefetchDistance / 2)])].start);
      rows_[--buckets_[bucket_of(hashes[row])].start] = {hashes[row], batch.at(each)};
    }
  }
  for (std::size_t bucket = 0; bucket <= mask_; ++bucket) {
    const std::span rows(rows_.data() + buckets_[bucket].start, rows_.data() + buckets_[bucket + 1].start);
    if (rows.size() > 1) std::ranges::sort(rows, {}, &stage::BroadcastRow::hash);
  }
}

// Each pass starts the loads of the next, so that the batch's cache misses overlap.
void JoinTable::probe(std::span<const std::uint64_t> hashes, stage::Candidates* candidates,
                      std::vector<std::uint32_t>& scratch) const {
  scratch.resize(hashes.size());
  std::size_t passed = 0;
  for (std::uint32_t row = 0; row < hashes.size(); ++row) {
    if (row + kPrefetchDistance < hashes.size())
      __builtin_prefetch(&buckets_[bucket_of(hashes[row + kPrefetchDistance])]);
    const std::uint32_t bits = filter_bits(hashes[row]);
    candidates[row] = {};
    scratch[passed] = row;
    passed += static_cast<std::size_t>((buckets_[bucket_of(hashes[row])].filter & bits) == bits);
  }
  for (std::size_t each = 0; each < passed; ++each) {
    if (each + kPrefetchDistance < passed)
      __builtin_prefetch(rows_of(bucket_of(hashes[scratch[each + kPrefetchDistance]])).data());
    const std::uint32_t row = scratch[each];
    candidates[row] = with_hash(rows_of(bucket_of(hashes[row])), hashes[row]);
    if (!candidates[row].empty()) __builtin_prefetch(candidates[row].front().pair);
  }
}

}  // namespace millrace::detail
