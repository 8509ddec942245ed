#include "base/loaded_libraries.h"

#include <link.h>

#include <algorithm>
#include <string>

namespace millrace::detail {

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

std::filesystem::path find_sasl_plugins() {
  using Path = std::filesystem::path;
  const std::vector<Path> libraries = loaded_libraries();
  const auto sasl = std::ranges::find_if(
      libraries, [](const Path& path) { return path.filename().native().starts_with("libsasl2."); });
  if (sasl == libraries.end()) return {};
  for (const Path& folder : {sasl->parent_path(), Path("/usr/lib/x86_64-linux-gnu"), Path("/usr/lib/aarch64-linux-gnu"),
                             Path("/usr/lib64"), Path("/usr/lib")}) {
    std::error_code unreadable;
    if (std::filesystem::is_directory(folder / "sasl2", unreadable)) return folder / "sasl2";
  }
  return {};
}

}  // namespace millrace::detail
