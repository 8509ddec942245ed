#pragma once

#include <compare>
#include <cstdint>

namespace millrace {

/// An amount of memory or disk. As an option it is written like `200MB` or `1.5GiB`.
struct ByteSize {
  std::uint64_t bytes = 0;

  friend auto operator<=>(const ByteSize&, const ByteSize&) = default;
};

/// A size in units of 1,024 bytes.
constexpr ByteSize KiB(std::uint64_t count) { return {count << 10U}; }

/// A size in units of 1,024 KiB.
constexpr ByteSize MiB(std::uint64_t count) { return {count << 20U}; }

/// A size in units of 1,024 MiB.
constexpr ByteSize GiB(std::uint64_t count) { return {count << 30U}; }

}  // namespace millrace
