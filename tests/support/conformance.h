#pragma once

#include <cstddef>
#include <string>

namespace millrace::test {

/// Each character of an encoding in Beam's test vectors stands for one byte.
inline std::string to_bytes(const std::string& utf8) {
  std::string bytes;
  for (std::size_t i = 0; i < utf8.size(); ++i) {
    const unsigned first = static_cast<unsigned char>(utf8[i]);
    const bool is_lead = first == 0xC2 || first == 0xC3;
    bytes += static_cast<char>(is_lead ? (first << 6U) | (static_cast<unsigned char>(utf8[++i]) & 0x3FU) : first);
  }
  return bytes;
}

}  // namespace millrace::test
