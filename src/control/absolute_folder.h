#pragma once

#include <filesystem>
#include <string>

namespace millrace::control {

/// A job and the `millrace` command each have a working folder of their own, so they name folders to each other in
/// full. A URL or an empty name stays as it is. So does `..`, since `link/..` need not be the folder that has the link.
inline std::string absolute_folder(const std::string& folder) {
  if (folder.empty() || folder.find("://") != std::string::npos) return folder;
  std::filesystem::path full;
  for (const std::filesystem::path& name : std::filesystem::absolute(folder)) {
    if (name != ".") full /= name;
  }
  return full.string();
}

}  // namespace millrace::control
