#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "millrace/coders/byte_stream.h"

namespace millrace::formats {

/// Reads Parquet's hybrid of repeated and bit-packed runs, which holds definition levels and dictionary indexes. Arrow
/// does not export its own. Each function throws `DecodeError` rather than read past the bytes.
class HybridDecoder {
 public:
  static constexpr unsigned kWidest = 32;

  HybridDecoder() = default;

  /// Each number has `width` bits. The bytes must outlive the decoder.
  HybridDecoder(std::string_view bytes, unsigned width);

  void read(std::span<std::uint32_t> numbers);

  /// Passes over the next `count` numbers if one run repeats `number` that often, and says whether it did.
  bool skip_repeats_of(std::uint32_t number, std::size_t count);

 private:
  void start_run();
  void unpack(std::span<std::uint32_t> numbers) const;
  std::uint32_t unpack_one(std::size_t index) const;

  Decoder in_{{}};
  unsigned width_ = 0;

  // These describe the present run.
  std::size_t next_ = 0;
  std::size_t length_ = 0;
  std::uint32_t repeated_ = 0;
  std::string_view packed_;  // It is empty if the run repeats a number, and otherwise goes on to the end of the bytes.
};

}  // namespace millrace::formats
