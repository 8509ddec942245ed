#pragma once

#include <absl/crc/crc32c.h>
#include <absl/strings/escaping.h>

#include <array>
#include <cstdint>
#include <string>

namespace millrace::cloud {

/// Formats a checksum as both stores take it, which is as four big-endian bytes in base 64.
inline std::string checksum_text(absl::crc32c_t checksum) {
  const auto value = static_cast<std::uint32_t>(checksum);
  const std::array bytes{static_cast<char>(value >> 24U), static_cast<char>(value >> 16U),
                         static_cast<char>(value >> 8U), static_cast<char>(value)};
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

}  // namespace millrace::cloud
