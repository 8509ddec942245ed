#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string_view>

#include "base/descriptor.h"

namespace millrace::detail {

/// Writes a new file past the system's cache, in aligned chunks. A large file that nobody will read soon would push out
/// pages that are in use, and the pages that it dirtied would slow every other writer.
class DirectWriter {
 public:
  /// `file` must be empty, and must outlive this.
  explicit DirectWriter(const Descriptor& file) : file_(file) {}

  void append(std::string_view bytes);

  /// Writes the last part through the cache, since its size is not aligned.
  void finish();

 private:
  static constexpr std::size_t kChunkBytes = std::size_t{4} << 20U;

  struct alignas(65536) Chunk {
    std::array<char, kChunkBytes> bytes;
  };

  const Descriptor& file_;
  std::unique_ptr<Chunk> chunk_ = std::make_unique_for_overwrite<Chunk>();
  std::size_t filled_ = 0;
};

}  // namespace millrace::detail
