#pragma once

#include <cstdint>
#include <span>

#include "millrace/coders/byte_stream.h"

namespace millrace::formats {

/// Appends what `HybridDecoder` reads. Each number must fit in `width` bits, which is from 1 to 32.
void put_hybrid(std::span<const std::uint32_t> numbers, unsigned width, Encoder& out);

/// Appends the numbers with `width` bits each, and zeros up to the end of a byte.
void put_bits(std::span<const std::uint32_t> numbers, unsigned width, Encoder& out);

}  // namespace millrace::formats
