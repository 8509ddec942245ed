#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "millrace/fs/file_system.h"

namespace millrace {

/// Bytes that are read once, from first to last.
class InputStream {
 public:
  virtual ~InputStream() = default;

  /// Reads at least one byte into a buffer that is not empty, or none at the end.
  virtual std::size_t read(std::span<char> buffer) = 0;

  /// Returns false if a pipe stays silent for a moment, so that `read` might wait for ever.
  virtual bool is_ready() { return true; }

  /// Returns how many of the file's stored bytes have been read, which differs from the text's size if it is
  /// compressed.
  virtual std::int64_t stored_position() const { return 0; }
};

/// The file's bytes as they are stored, from `offset` on. Reading throws if the file has become shorter than
/// `file.size`.
std::unique_ptr<InputStream> open_stored(const FileInfo& file, std::uint64_t offset = 0);

/// Returns the path, or "standard input".
std::string name_for_errors(const std::string& path);

}  // namespace millrace
