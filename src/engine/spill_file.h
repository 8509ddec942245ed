#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace millrace::engine {

/// Bytes in a spill file. The file has no name, so the system frees it with its last extent or with the process,
/// however that ends.
struct Extent {
  std::shared_ptr<const detail::Descriptor> file{};
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  Extent part(std::uint64_t from, std::uint64_t length) const { return {file, offset + from, length}; }

  /// Appends the bytes to `out`. Throws `FatalError`.
  void read(std::string& out) const;
};

/// Writes one worker's extents, one at a time. Throws `FatalError`.
class SpillWriter {
 public:
  /// `folder` is created when first needed. If it is empty, the system's temporary folder serves.
  explicit SpillWriter(std::string folder) : folder_(std::move(folder)) {}

  void append(std::string_view bytes);

  /// All that was appended since the last call.
  Extent finish();

 private:
  void flush();
  void open_file();

  std::string folder_;
  std::string buffer_;
  Extent current_;
  std::uint64_t total_bytes_ = 0;
};

}  // namespace millrace::engine
