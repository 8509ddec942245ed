#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace millrace::detail {

/// The files of the shared libraries that this process has loaded.
std::vector<std::filesystem::path> loaded_libraries();

/// Returns the file at `relative` from the folder of the loaded library whose name begins with `name_start`, or an
/// empty path if there is none. A bundle and a conda environment keep a library's data so. Whoever can write there can
/// replace the library too, so the file is as trustworthy as the program.
std::filesystem::path find_beside_library(std::string_view name_start, const std::filesystem::path& relative);

/// Where Cyrus SASL's plugins, Kerberos's among them, are on this machine: in `sasl2` beside the library as it was
/// loaded, or else in the system's folder. The library itself looks where they were when it was built. Empty if there
/// are none, or the program has not loaded the library.
std::filesystem::path find_sasl_plugins();

}  // namespace millrace::detail
