#pragma once

#include <filesystem>
#include <vector>

namespace millrace::detail {

/// The files of the shared libraries that this process has loaded.
std::vector<std::filesystem::path> loaded_libraries();

/// Where Cyrus SASL's plugins, Kerberos's among them, are on this machine: in `sasl2` beside the library as it was
/// loaded, or else in the system's folder. The library itself looks where they were when it was built. Empty if there
/// are none, or the program has not loaded the library.
std::filesystem::path find_sasl_plugins();

}  // namespace millrace::detail
