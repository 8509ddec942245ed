#pragma once

#include <cstdint>

namespace millrace::status {

/// Returns the bytes of memory that this process has resident.
std::uint64_t resident_bytes();

}  // namespace millrace::status
