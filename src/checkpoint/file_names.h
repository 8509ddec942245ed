// The names of the files in a folder of checkpoints.
#pragma once

#include <fmt/format.h>

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace millrace::checkpoint {

inline constexpr std::string_view kManifestStart = "manifest-";
inline constexpr std::string_view kDataStart = "data-";

/// While a folder keeps several checkpoints, an empty file names the latest. If that one's manifest is lost, the one
/// before it is then not taken for the latest, which would repeat output.
inline constexpr std::string_view kLatestStart = "latest-";

/// This is written after the first manifest and never removed, so that a folder that has lost its manifest is not taken
/// for a new one.
inline constexpr std::string_view kMarker = "millrace-checkpoints";

inline std::string manifest_name(std::uint64_t id) { return fmt::format("{}{:016x}", kManifestStart, id); }
inline std::string latest_name(std::uint64_t id) { return fmt::format("{}{:016x}", kLatestStart, id); }
inline std::string data_name(std::uint64_t file) { return fmt::format("{}{:016x}", kDataStart, file); }

/// Returns the number of a name that is `start` and 16 hexadecimal digits, or nothing for any other name.
inline std::optional<std::uint64_t> number_in(std::string_view name, std::string_view start) {
  constexpr std::size_t kDigits = 16;
  if (!name.starts_with(start) || name.size() != start.size() + kDigits) return std::nullopt;
  if (name.find_first_not_of("0123456789abcdef", start.size()) != std::string_view::npos) return std::nullopt;
  std::uint64_t number = 0;
  std::from_chars(name.data() + start.size(), name.data() + name.size(), number, 16);
  return number;
}

inline std::string with_slash(const std::string& folder) { return folder.ends_with('/') ? folder : folder + "/"; }

}  // namespace millrace::checkpoint
