#pragma once

#include <arrow/io/interfaces.h>

#include <cstddef>
#include <cstdint>
#include <future>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "millrace/base/byte_size.h"
#include "millrace/fs/file_system.h"

namespace millrace::formats {

/// Fetches the wanted column chunks of one row group from a remote file, ahead of the one thread that reads them.
///
/// The chunks are cut into blocks, and small neighbours share one. A block is one request. Columns are decoded side by
/// side, so blocks are requested in the order of how far into its column each starts, and are dropped once they are
/// read. Arrow's own pre-buffering would hold a whole row group, which may be a gigabyte.
class ChunkFetcher {
 public:
  static constexpr ByteSize kUsualCapacity = MiB(32);

  /// The file must outlive it. It holds about `capacity` bytes, or one block of each column if that is more.
  ChunkFetcher(ReadableFile& file, std::vector<arrow::io::ReadRange> chunks,
               std::size_t capacity = kUsualCapacity.bytes);
  ChunkFetcher(const ChunkFetcher&) = delete;
  ChunkFetcher& operator=(const ChunkFetcher&) = delete;

  /// Interrupts the requests that are under way.
  ~ChunkFetcher();

  /// Reads as `ReadableFile::read_at` does, and leaves to that whatever lies outside the chunks or is read twice.
  std::size_t read_at(std::uint64_t offset, std::span<char> buffer);

 private:
  struct Block {
    std::uint64_t offset = 0;
    std::size_t size = 0;
    std::size_t unread = 0;  ///< It counts the bytes that are in chunks, and not those in the gaps between them.
    double progress = 0;     ///< The share of its column that lies before it.
    bool is_requested = false;
    std::shared_future<std::string> bytes{};
  };

  struct RequestStop {
    void operator()() const { source->request_stop(); }
    std::stop_source* source;
  };

  void plan(std::vector<arrow::io::ReadRange> chunks);
  void request(Block& block);
  void request_ahead();
  Block* block_at(std::uint64_t offset);

  ReadableFile& file_;
  std::size_t capacity_;
  std::stop_source stop_;
  std::stop_callback<RequestStop> stop_with_reader_;
  std::vector<Block> blocks_;      // They are in the order of the file, and do not overlap.
  std::vector<Block*> by_need_;    // The same blocks, in the order in which they will be read.
  std::size_t next_needed_ = 0;    // All before this in `by_need_` are requested.
  std::vector<Block*> under_way_;  // Requested, and not yet seen to have arrived.
  std::size_t held_bytes_ = 0;     // The size of the blocks that are requested and not dropped.
};

}  // namespace millrace::formats
