#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fs/scratch_file.h"

namespace millrace {

class Allocation;

/// Bytes in spill files. They never change, so equal extents hold equal bytes.
struct Extent {
  std::shared_ptr<const Allocation> allocation{};
  std::uint64_t offset = 0;  ///< This has a meaning only within the allocation.
  std::uint64_t size = 0;

  /// The bytes of `pieces`, end to end, without copying them. So a long extent can be written a piece at a time, by
  /// different threads, and needs no file of its own.
  static Extent join(std::vector<Extent> pieces);

  Extent part(std::uint64_t from, std::uint64_t length) const { return {allocation, offset + from, length}; }

  /// Appends the bytes to `out`. Throws `FatalError`.
  void read(std::string& out) const;

  friend auto operator<=>(const Extent&, const Extent&) = default;
};

/// Disk space that is given back when the last extent in it goes. It is either a range of one spill file, or several
/// extents joined.
class Allocation {
 public:
  Allocation(std::shared_ptr<ScratchFile> file, FileRange range) : file_(std::move(file)), range_(range) {}
  explicit Allocation(std::vector<Extent> pieces);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  /// Fills `buffer`. Throws `FatalError`.
  void read(std::uint64_t offset, std::span<char> buffer) const;

  /// The extents that were joined, if any.
  const std::vector<Extent>& pieces() const { return pieces_; }

 private:
  std::shared_ptr<ScratchFile> file_;  // It is null if there are pieces.
  FileRange range_;
  std::vector<Extent> pieces_;
  std::vector<std::uint64_t> piece_starts_;
};

/// Writes one thread's extents, one at a time. Throws `FatalError`.
class SpillWriter {
 public:
  /// `folder` is created when first needed. If it is empty, the system's temporary folder serves.
  explicit SpillWriter(std::string folder) : folder_(std::move(folder)) {}

  void append(std::string_view bytes);

  /// Returns all that was appended since the last call.
  Extent finish();

  /// Returns another writer for the same thread, which can write whole extents while this is in the middle of one.
  SpillWriter& companion() {
    if (!companion_) companion_ = std::make_unique<SpillWriter>(folder_);
    return *companion_;
  }

  /// This includes what the companion has written.
  std::uint64_t bytes_written() const { return written_ + (companion_ ? companion_->written_ : 0); }

 private:
  /// Writes the buffer's first `bytes`, which are whole blocks, and of which `used` are the extent's.
  void write_blocks(std::size_t bytes, std::size_t used);
  void end_piece();

  std::string folder_;
  std::string buffer_;
  std::shared_ptr<ScratchFile> file_;

  // The extent that is being written is these pieces, then the start of this range, then the buffer.
  std::vector<Extent> pieces_;
  FileRange range_;
  std::uint64_t used_of_range_ = 0;

  std::uint64_t written_ = 0;
  std::unique_ptr<SpillWriter> companion_;
};

}  // namespace millrace
