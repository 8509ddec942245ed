#include "state/row_log.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace millrace::state {
namespace {

constexpr std::size_t kLargestChunkBytes = std::size_t{64} << 10U;

/// With fewer rows, a log is small whatever it holds.
constexpr std::size_t kLeastRowsToJudge = 4096;

}  // namespace

// The low bits choose a register, and the bits above them give the rank. The top ones are the same within a key group.
void DistinctHashes::add(std::uint64_t hash) {
  std::uint8_t& rank = registers_[hash % registers_.size()];
  rank = std::max(rank, static_cast<std::uint8_t>(std::countr_zero(hash / registers_.size()) + 1));
}

double DistinctHashes::estimate() const {
  constexpr double kBiasCorrection = 0.709;
  double sum = 0;
  for (const std::uint8_t rank : registers_) sum += std::ldexp(1.0, -rank);
  return kBiasCorrection * static_cast<double>(registers_.size() * registers_.size()) / sum;
}

void RowLog::append(stage::Batch& batch, std::span<const std::uint32_t> rows, const std::uint64_t* hashes) {
  const detail::ElementType& type = batch.values.type();
  for (const std::uint32_t row : rows) keys_.add(hashes[row]);
  rows_given_ += rows.size();
  while (!rows.empty()) {
    const auto is_full = [](const Chunk& chunk) {
      return chunk.batch.size() == chunk.batch.values.capacity() || chunk.bytes > 4 * kLargestChunkBytes;
    };
    if (chunks_.empty() || is_full(chunks_.back())) add_chunk(type, rows.size());
    Chunk& chunk = chunks_.back();
    stage::Values& values = chunk.batch.values;
    const std::size_t first = values.size();
    const std::span<const std::uint32_t> moved = rows.first(std::min(rows.size(), values.capacity() - first));
    const std::size_t stamp_bytes = chunk.batch.stamps.bytes();
    values.append_moved(batch.values, moved);
    if (keeps_stamps_) chunk.batch.stamps.append(batch.stamps, moved);
    const std::size_t added = type.heap_size(values.at(first), moved.size()) + chunk.batch.stamps.bytes() - stamp_bytes;
    chunk.bytes += added;
    bytes_ += added;
    rows_ += moved.size();
    rows = rows.subspan(moved.size());
  }
}

// Chunks grow with the log, so that the unused end of the last stays a small share.
void RowLog::add_chunk(const detail::ElementType& type, std::size_t wanted_rows) {
  const std::size_t most_rows = std::max<std::size_t>(kLargestChunkBytes / type.size, 1);
  Chunk& chunk = chunks_.emplace_back(Chunk{stage::Batch(type)});
  chunk.batch.values.reserve(std::min(std::max(wanted_rows, rows_ / 4), most_rows));
  chunk.bytes = sizeof chunk + (chunk.batch.values.capacity() * type.size);
  bytes_ += chunk.bytes;
  if (rows_given_ >= kLeastRowsToJudge) repeats_ = static_cast<double>(rows_given_) / keys_.estimate();
}

stage::Batch RowLog::take_chunk() {
  Chunk chunk = std::move(chunks_.front());
  chunks_.pop_front();
  rows_ -= chunk.batch.size();
  bytes_ -= chunk.bytes;
  return std::move(chunk.batch);
}

bool RowLog::repeats_keys(double times) const { return repeats_ > times; }

}  // namespace millrace::state
