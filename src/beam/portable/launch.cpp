#include "beam/portable/launch.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/descriptor.h"
#include "base/loaded_libraries.h"

namespace millrace::portable {
namespace {

constexpr std::string_view kSaslFolder = "sasl2";

/// A staged file's name has no folders.
constexpr std::string_view kStagedPluginStart = "sasl2-";

}  // namespace

std::vector<std::filesystem::path> own_libraries() {
  std::vector<std::filesystem::path> paths = detail::loaded_libraries();
  std::erase_if(paths, [](const std::filesystem::path& path) {
    constexpr std::array kSystem{"ld-linux", "libc.",      "libm.",    "libmvec.", "libdl.", "libpthread.",
                                 "librt.",   "libresolv.", "libutil.", "libanl.",  "libnss_"};
    const std::string name = path.filename();
    return path.parent_path().filename() == kSaslFolder ||
           std::ranges::any_of(kSystem, [&name](auto start) { return name.starts_with(start); });
  });
  return paths;
}

std::map<std::string, std::filesystem::path> own_plugins() {
  std::map<std::string, std::filesystem::path> plugins;
  // librdkafka has the other mechanisms built in. This one needs Kerberos's libraries, which libcurl has loaded.
  const std::filesystem::path folder = detail::find_sasl_plugins();
  const std::filesystem::path kerberos = folder / "libgssapiv2.so";
  if (std::error_code unreadable; !folder.empty() && std::filesystem::exists(kerberos, unreadable))
    plugins[std::string(kStagedPluginStart) + kerberos.filename().string()] = kerberos;
  return plugins;
}

std::filesystem::path place_of_staged(const std::string& name) {
  std::string file = std::filesystem::path(name).filename();
  if (!file.starts_with(kStagedPluginStart)) return file;
  return std::filesystem::path(kSaslFolder) / file.substr(kStagedPluginStart.size());
}

std::string read_file(const std::filesystem::path& path) {
  const detail::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "read", path.native());
  std::string contents(std::filesystem::file_size(path), '\0');
  contents.resize(file.read_at(0, contents));
  return contents;
}

}  // namespace millrace::portable
