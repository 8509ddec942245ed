#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// What the submitter, `millrace_boot` and a worker process tell each other.
namespace millrace::portable {

/// How to start a job's worker. It is staged as a file, since not every runner passes on options that it does not know.
struct Launch {
  std::vector<std::string> arguments{};
  std::string folder{};                          ///< The submitter's relative paths start from this folder.
  std::map<std::string, std::uint64_t> files{};  ///< The other staged files, with their hashes.
};

// The names of staged files. Libraries keep their own.
inline constexpr const char* kStagedLaunch = "launch";
inline constexpr const char* kStagedExecutable = "worker";

// The variables that make a program a worker. They are not `MILLRACE_` ones, which are the user's options.
inline constexpr const char* kWorkerIdVariable = "BEAM_WORKER_ID";
inline constexpr const char* kControlVariable = "BEAM_CONTROL_ENDPOINT";
inline constexpr const char* kLoggingVariable = "BEAM_LOGGING_ENDPOINT";

/// A worker prints this to standard error once it can report its own failures.
inline constexpr std::string_view kWorkerIsReady = "millrace: worker ready\n";

inline constexpr const char* kOwnExecutable = "/proc/self/exe";

/// The shared libraries that this process has loaded, but for the C library's, which must be the machine's own.
std::vector<std::filesystem::path> own_libraries();

/// The files that those libraries load only when they need them, by the names that they are staged under.
std::map<std::string, std::filesystem::path> own_plugins();

/// Where a staged file belongs, relative to the folder of the worker and its libraries.
std::filesystem::path place_of_staged(const std::string& name);

/// Throws `std::system_error`.
std::string read_file(const std::filesystem::path& path);

}  // namespace millrace::portable
