#include "base/loaded_libraries.h"

#include <link.h>

#include <string>

namespace millrace::detail {
namespace {

/// Returns an empty path if no such library is loaded.
std::filesystem::path folder_of_library(std::string_view name_start) {
  for (const std::filesystem::path& library : loaded_libraries()) {
    if (library.filename().native().starts_with(name_start)) return library.parent_path();
  }
  return {};
}

}  // namespace

std::vector<std::filesystem::path> loaded_libraries() {
  using Paths = std::vector<std::filesystem::path>;
  Paths paths;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        static_cast<Paths*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  // The program itself and the kernel's library have no folder.
  std::erase_if(paths, [](const std::filesystem::path& path) { return !path.has_parent_path(); });
  return paths;
}

std::filesystem::path find_beside_library(std::string_view name_start, const std::filesystem::path& relative) {
  const std::filesystem::path folder = folder_of_library(name_start);
  if (folder.empty()) return {};
  std::error_code missing;
  return std::filesystem::canonical(folder / relative, missing);
}

std::filesystem::path find_sasl_plugins() {
  using Path = std::filesystem::path;
  const Path own_folder = folder_of_library("libsasl2.");
  if (own_folder.empty()) return {};
  for (const Path& folder : {own_folder, Path("/usr/lib/x86_64-linux-gnu"), Path("/usr/lib/aarch64-linux-gnu"),
                             Path("/usr/lib64"), Path("/usr/lib")}) {
    std::error_code unreadable;
    if (std::filesystem::is_directory(folder / "sasl2", unreadable)) return folder / "sasl2";
  }
  return {};
}

}  // namespace millrace::detail
