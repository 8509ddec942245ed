#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "millrace/stage/table_allocator.h"
#include "millrace/stage/tagging.h"

namespace millrace::detail {

/// Finds the rows of one side of a join by the hashes of their keys. It never changes, so any thread may probe it.
///
/// The rows are sorted by hash, and a directory says where each bucket of hashes starts. Each bucket also has a small
/// Bloom filter in the directory, so that most keys that have no match cost one load.
class JoinTable {
 public:
  /// What it takes for each row, while it is built.
  static constexpr std::size_t kBytesPerRow = 32;

  JoinTable(std::vector<stage::Values> batches, const stage::JoinTagger& side);

  /// Sets one of `candidates` for each hash. `scratch` is the caller's, to reuse.
  void probe(std::span<const std::uint64_t> hashes, stage::Candidates* candidates,
             std::vector<std::uint32_t>& scratch) const;

 private:
  struct Bucket {
    std::uint32_t start = 0;
    std::uint32_t filter = 0;
  };

  std::size_t bucket_of(std::uint64_t hash) const { return hash & mask_; }
  std::span<const stage::BroadcastRow> rows_of(std::size_t bucket) const {
    return {rows_.data() + buckets_[bucket].start, rows_.data() + buckets_[bucket + 1].start};
  }

  std::vector<stage::Values> batches_;
  std::size_t mask_;
  std::vector<Bucket, stage::TableAllocator<Bucket>> buckets_;  // One more than there are marks the end of the last.
  std::vector<stage::BroadcastRow, stage::TableAllocator<stage::BroadcastRow>> rows_;
};

}  // namespace millrace::detail
