#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>

#include "millrace/fs/file_system.h"

namespace millrace {

/// Compressed data stops too soon, as it does while the file is being written.
class TruncatedFile : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class InputStream {
 public:
  virtual ~InputStream() = default;

  /// Reads at least one byte into a buffer that is not empty, or none at the end.
  virtual std::size_t read(std::span<char> buffer) = 0;

  /// False if a pipe stays silent for a moment, so that `read` might wait for ever.
  virtual bool is_ready() { return true; }

  /// How far it has read in the file as that is stored.
  virtual std::int64_t stored_position() const { return 0; }
};

/// The file's contents, decompressed as its extension says. `offset` is 0 for a compressed file. Reading throws if the
/// data is damaged or truncated, or the file has become shorter than `file.size`.
std::unique_ptr<InputStream> open_stream(const FileInfo& file, std::uint64_t offset = 0);

}  // namespace millrace
