#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace millrace::detail {

/// The cores that this process may use: its affinity mask, capped by its control groups' CPU quota.
/// `root` is where `proc` and `sys` are found.
std::size_t usable_cores(const std::filesystem::path& root = "/");

/// The machine's memory in bytes, capped by the limits of this process's control groups.
std::uint64_t usable_memory(const std::filesystem::path& root = "/");

}  // namespace millrace::detail
