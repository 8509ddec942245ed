#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "millrace/avro/avro_codec.h"

// The blocks of a container file are compressed one by one.
namespace millrace::avro {

/// No block may be larger than this, as it is stored or once it is inflated.
inline constexpr std::size_t kLargestBlock = std::size_t{256} << 20U;

/// Returns the name that a file's header gives the codec.
std::string_view codec_name(AvroCodec codec);

/// Throws `BadValue` for one that cannot be read.
AvroCodec codec_named(std::string_view name);

/// The most that so many bytes can become under any codec.
inline std::size_t most_compressed_size(std::size_t bytes) { return bytes + (bytes / 6) + 128; }

// Each returns a view of its input or of `buffer`.
std::string_view compress_block(AvroCodec codec, std::string_view rows, std::string& buffer);

/// Throws `BadValue` for a block that is damaged or too large.
std::string_view inflate_block(AvroCodec codec, std::string_view stored, std::string& buffer);

}  // namespace millrace::avro
