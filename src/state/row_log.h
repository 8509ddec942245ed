#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <span>

#include "millrace/stage/batch.h"

namespace millrace::state {

/// Estimates how many distinct hashes it has seen, to within about a quarter. It is a HyperLogLog of 64 registers.
class DistinctHashes {
 public:
  void add(std::uint64_t hash);
  double estimate() const;

 private:
  std::array<std::uint8_t, 64> registers_{};
};

/// One key group's rows, in the order in which they came and not yet grouped.
///
/// Millions of keys do not fit the cache, so finding each row's key as it comes would miss it every time. Appending to
/// a log does not, and one key group's keys do fit when its log is grouped by itself.
class RowLog {
 public:
  /// Without `keeps_stamps`, the chunks have only values.
  explicit RowLog(bool keeps_stamps = false) : keeps_stamps_(keeps_stamps) {}

  /// Moves in `rows` of `batch`. `hashes` has the hash of the key of every row of `batch`.
  void append(stage::Batch& batch, std::span<const std::uint32_t> rows, const std::uint64_t* hashes);

  /// Removes the oldest rows.
  stage::Batch take_chunk();

  bool empty() const { return chunks_.empty(); }
  const detail::ElementType& type() const { return chunks_.front().batch.values.type(); }
  std::size_t rows() const { return rows_; }
  std::size_t bytes() const { return bytes_; }

  /// Whether it has been given many rows, and more than `times` as many as they have keys.
  bool repeats_keys(double times) const;

  template <class Visit>
  void for_each_chunk(const Visit& visit) {
    for (Chunk& chunk : chunks_) visit(chunk.batch);
  }

 private:
  struct Chunk {
    stage::Batch batch;
    std::size_t bytes = 0;
  };

  void add_chunk(const detail::ElementType& type, std::size_t wanted_rows);

  bool keeps_stamps_;
  std::list<Chunk> chunks_;
  std::size_t rows_ = 0;
  std::size_t bytes_ = 0;

  // These include the rows that have been taken. The estimate is renewed with each chunk.
  std::size_t rows_given_ = 0;
  DistinctHashes keys_;
  double repeats_ = 0;
};

}  // namespace millrace::state
