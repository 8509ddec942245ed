#pragma once

#include <cstdint>

namespace millrace {

/// How the blocks of an Avro file are compressed.
enum class AvroCodec : std::uint8_t { kNone, kDeflate, kSnappy, kZstandard };

}  // namespace millrace
