#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "millrace/fs/compression.h"

namespace millrace::detail {

inline constexpr std::size_t kCompressedBufferBytes = std::size_t{128} << 10U;

/// Compresses or decompresses one format.
class Codec {
 public:
  virtual ~Codec() = default;

  /// Advances both `input` and `output` past what it used. `is_last` tells a compressor that no input follows this.
  /// Returns whether the data so far is complete. Throws `std::runtime_error` for damaged data.
  virtual bool step(std::string_view& input, std::span<char>& output, bool is_last) = 0;
};

/// Gzip and zstd go straight to their own libraries, and the rest through libarchive. That does not check gzip's CRC,
/// refuses what `zstd --long=31` writes, and copies all data once more.
inline bool has_codec(Compression compression) {
  return compression == Compression::kGzip || compression == Compression::kZstd;
}

/// Which of those two libraries takes these bytes for the start of its format, if either does.
Compression codec_that_accepts(std::string_view head);

std::unique_ptr<Codec> make_compressor(Compression compression);
std::unique_ptr<Codec> make_decompressor(Compression compression);

}  // namespace millrace::detail
