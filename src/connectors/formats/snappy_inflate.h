#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace millrace::formats {

/// `inflate_snappy` may write this many bytes beyond its output.
inline constexpr std::size_t kSnappySlack = 64;

/// The size that a block claims for its output. Throws `DecodeError` if no block of its size could have that much.
std::size_t snappy_inflated_size(std::string_view block);

/// Decompresses a block in Snappy's raw format, which must fill `out` exactly. Throws `DecodeError` if it is damaged.
///
/// Most Parquet and Avro is in Snappy, and inflating it is a large cost of a read. Snappy's shared library makes
/// several calls for each element of a block, where this makes none.
void inflate_snappy(std::string_view block, std::span<char> out);

}  // namespace millrace::formats
