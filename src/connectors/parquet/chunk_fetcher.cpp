#include "connectors/parquet/chunk_fetcher.h"

#include <algorithm>
#include <chrono>

#include "millrace/base/byte_size.h"
#include "millrace/base/retry.h"

namespace millrace::formats {
namespace {

constexpr std::size_t kMostRequests = 8;

/// Fetching this much that is not wanted takes less time than another request would.
constexpr std::size_t kWidestGap = KiB(256).bytes;

/// Each column holds the block that it is in, so the blocks of many columns must be small to leave room for the next.
std::size_t block_size_for(std::size_t columns, std::size_t capacity) {
  const std::size_t smallest = std::clamp<std::size_t>(capacity / 32, KiB(64).bytes, MiB(1).bytes);
  return std::clamp<std::size_t>(capacity / (2 * columns), smallest, MiB(4).bytes);
}

}  // namespace

ChunkFetcher::ChunkFetcher(ReadableFile& file, std::vector<arrow::io::ReadRange> chunks, std::size_t capacity)
    : file_(file), capacity_(capacity), stop_with_reader_(InterruptScope::token(), RequestStop{&stop_}) {
  if (!chunks.empty()) plan(std::move(chunks));
  by_need_.reserve(blocks_.size());
  for (Block& block : blocks_) by_need_.push_back(&block);
  std::ranges::stable_sort(by_need_, {}, &Block::progress);
}

ChunkFetcher::~ChunkFetcher() { stop_.request_stop(); }

void ChunkFetcher::plan(std::vector<arrow::io::ReadRange> chunks) {
  std::ranges::sort(chunks, {}, &arrow::io::ReadRange::offset);
  const std::size_t block_size = block_size_for(chunks.size(), capacity_);
  std::uint64_t planned_to = 0;
  for (const arrow::io::ReadRange& chunk : chunks) {
    const auto start = static_cast<std::uint64_t>(chunk.offset);
    const std::uint64_t end = start + static_cast<std::uint64_t>(chunk.length);
    for (std::uint64_t at = std::max(start, planned_to); at < end; at = planned_to) {
      const std::size_t size = std::min(block_size, end - at);
      const bool joins_last = !blocks_.empty() && blocks_.back().progress == 0 && at - planned_to <= kWidestGap &&
                              at + size - blocks_.back().offset <= block_size;
      if (!joins_last)
        blocks_.push_back(
            {.offset = at, .progress = static_cast<double>(at - start) / static_cast<double>(end - start)});
      planned_to = at + size;
      blocks_.back().size = planned_to - blocks_.back().offset;
      blocks_.back().unread += size;
    }
  }
}

void ChunkFetcher::request(Block& block) {
  block.bytes = std::async(std::launch::async,
                           [&file = file_, offset = block.offset, size = block.size, stop = stop_.get_token()] {
                             const InterruptScope scope(stop);
                             std::string bytes(size, '\0');
                             bytes.resize(file.read_range(offset, bytes));
                             return bytes;
                           });
  block.is_requested = true;
  held_bytes_ += block.size;
  under_way_.push_back(&block);
}

void ChunkFetcher::request_ahead() {
  std::erase_if(under_way_, [](const Block* block) {
    return !block->bytes.valid() || block->bytes.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  for (; next_needed_ < by_need_.size() && under_way_.size() < kMostRequests; ++next_needed_) {
    Block& block = *by_need_[next_needed_];
    if (block.is_requested) continue;
    // Every column's first block is needed for the first row, so waiting to request one would save no memory.
    if (block.progress > 0 && held_bytes_ + block.size > capacity_) break;
    request(block);
  }
}

ChunkFetcher::Block* ChunkFetcher::block_at(std::uint64_t offset) {
  const auto after = std::ranges::upper_bound(blocks_, offset, {}, &Block::offset);
  if (after == blocks_.begin()) return nullptr;
  Block& block = *std::prev(after);
  return offset < block.offset + block.size && block.unread > 0 ? &block : nullptr;
}

std::size_t ChunkFetcher::read_at(std::uint64_t offset, std::span<char> buffer) {
  std::size_t done = 0;
  while (done < buffer.size()) {
    Block* const block = block_at(offset + done);
    if (block == nullptr) return done + file_.read_at(offset + done, buffer.subspan(done));
    if (!block->is_requested) request(*block);
    request_ahead();
    const std::string& bytes = block->bytes.get();
    const std::size_t within = offset + done - block->offset;
    if (within >= bytes.size()) break;
    const std::size_t count = bytes.copy(buffer.data() + done, buffer.size() - done, within);
    done += count;
    block->unread -= std::min(count, block->unread);
    if (block->unread == 0) {
      block->bytes = {};
      held_bytes_ -= block->size;
    }
  }
  request_ahead();
  return done;
}

}  // namespace millrace::formats
