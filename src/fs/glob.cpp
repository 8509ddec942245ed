#include "millrace/fs/glob.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <map>
#include <stdexcept>

namespace millrace {
namespace {

constexpr std::string_view kWildcards = "*?[\\";

class Matcher {
 public:
  explicit Matcher(FileSystem& file_system) : file_system_(file_system) {}

  /// `folder` is empty or ends in a slash; `pattern` is relative to it.
  void match(const std::string& folder, std::string_view pattern) {
    const std::size_t wildcard = pattern.find_first_of(kWildcards);
    if (wildcard == std::string_view::npos) return add(folder + std::string(pattern));
    if (const std::string plain = folder_of(pattern.substr(0, wildcard)); !plain.empty()) {
      return match(folder + plain, pattern.substr(plain.size()));
    }
    const std::size_t slash = pattern.find('/');
    const std::string name_pattern(pattern.substr(0, slash));
    const bool is_last = slash == std::string_view::npos;
    const std::string_view rest = is_last ? "" : pattern.substr(slash + 1);
    if (name_pattern == "**") return match_at_any_depth(folder, is_last ? "*" : rest);
    if (name_pattern.starts_with("**")) return match_at_any_depth(folder, pattern.substr(1));  // Beam's `**.txt`.
    for (const std::string& name : file_system_.list(folder)) {
      if (name != name_pattern && ::fnmatch(name_pattern.c_str(), name.c_str(), FNM_PERIOD) != 0) continue;
      is_last ? add(folder + name) : match(folder + name + "/", rest);
    }
  }

  void add(const std::string& path) {
    const std::optional<FileInfo> info = file_system_.stat(path);
    if (!info || info->kind == FileInfo::Kind::kFolder) return;
    if (info->kind == FileInfo::Kind::kOther) {
      throw std::runtime_error(fmt::format("{} is a pipe or a device; save its data to a file first", path));
    }
    files_.emplace(path, *info);
  }

  std::vector<FileInfo> files() const {
    std::vector<FileInfo> sorted;
    sorted.reserve(files_.size());
    for (const auto& [path, info] : files_) sorted.push_back(info);
    return sorted;
  }

 private:
  void match_at_any_depth(const std::string& folder, std::string_view pattern) {
    match(folder, pattern);
    for (const std::string& name : file_system_.list(folder)) {
      const std::optional<FileInfo> info = name.starts_with('.') ? std::nullopt : file_system_.stat(folder + name);
      // As in a shell, links are not followed here: one that points back up would match the same files again.
      if (info && info->kind == FileInfo::Kind::kFolder && !info->is_link)
        match_at_any_depth(folder + name + "/", pattern);
    }
  }

  FileSystem& file_system_;
  std::map<std::string, FileInfo> files_;
};

}  // namespace

std::vector<FileInfo> match_files(const std::string& pattern) {
  const std::shared_ptr<FileSystem> file_system = file_system_for(pattern);
  Matcher matcher(*file_system);
  if (pattern.empty()) return {};
  const std::optional<FileInfo> literal = file_system->stat(pattern);
  if (literal && literal->kind == FileInfo::Kind::kFolder) {
    throw std::runtime_error(fmt::format("{} is a folder; to read the files in it, use {}{}*", pattern, pattern,
                                         pattern.ends_with('/') ? "" : "/"));
  }
  literal ? matcher.add(pattern) : matcher.match("", pattern);
  return matcher.files();
}

}  // namespace millrace
