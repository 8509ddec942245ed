#include "portable/launch.h"

#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <array>

#include "base/descriptor.h"

namespace millrace::portable {

std::vector<std::filesystem::path> own_libraries() {
  using Paths = std::vector<std::filesystem::path>;
  Paths paths;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* found) {
        static_cast<Paths*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  std::erase_if(paths, [](const std::filesystem::path& path) {
    constexpr std::array kSystem{"ld-linux", "libc.",      "libm.",    "libmvec.", "libdl.", "libpthread.",
                                 "librt.",   "libresolv.", "libutil.", "libanl.",  "libnss_"};
    const std::string name = path.filename();
    return !path.has_parent_path() ||
           std::ranges::any_of(kSystem, [&name](auto start) { return name.starts_with(start); });
  });
  return paths;
}

std::string read_file(const std::filesystem::path& path) {
  const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "read", path.native());
  std::string contents(std::filesystem::file_size(path), '\0');
  contents.resize(file.read_at(0, contents));
  return contents;
}

}  // namespace millrace::portable
