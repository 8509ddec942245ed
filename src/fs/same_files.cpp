#include "fs/same_files.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <system_error>

#include "millrace/fs/file_system.h"

namespace millrace::detail {
namespace {

/// Returns nothing for a path that is not on a local disk.
std::optional<std::string> local_path(const std::string& path) {
  constexpr std::string_view kScheme = "file://";
  if (path.starts_with(kScheme)) return path.substr(kScheme.size());
  const std::size_t scheme_end = path.find("://");
  if (scheme_end != std::string::npos && path.find('/') > scheme_end) return std::nullopt;
  return path;
}

/// A name at a time, since a `..` may lead from a folder that is yet to be made back to links that exist.
std::filesystem::path resolved(const std::string& path) {
  std::error_code error;
  std::filesystem::path real;
  for (const std::filesystem::path& name : std::filesystem::absolute(path.empty() ? "." : path, error)) {
    const std::filesystem::path followed = std::filesystem::canonical(real / name, error);
    real = error ? (real / name).lexically_normal() : followed;
  }
  return real;
}

}  // namespace

std::string with_real_folder(const std::string& path) {
  const std::optional<std::string> local = local_path(path);
  if (!local) return path;
  const std::string folder = folder_of(*local);
  return (resolved(folder) / "").string() + local->substr(folder.size());
}

std::string follow_link(const std::string& path) {
  const std::optional<std::string> local = local_path(path);
  std::error_code error;
  return local && std::filesystem::is_symlink(*local, error) ? resolved(*local).string() : path;
}

std::string folder_identity(const std::string& folder) {
  if (!local_path(folder)) return folder;
  std::string real = with_real_folder(folder);
  struct stat status{};
  if (::stat(real.c_str(), &status) != 0) return real;
  return fmt::format("{}:{}/", status.st_dev, status.st_ino);
}

bool have_same_contents(const std::string& a, const std::string& b) {
  const std::optional<FileInfo> a_info = file_system_for(a)->stat(a);
  const std::optional<FileInfo> b_info = file_system_for(b)->stat(b);
  if (!a_info || !b_info || a_info->size != b_info->size || a_info->kind != b_info->kind) return false;
  constexpr std::size_t kPieceBytes = std::size_t{256} << 10U;
  const std::unique_ptr<ReadableFile> a_file = file_system_for(a)->open(a);
  const std::unique_ptr<ReadableFile> b_file = file_system_for(b)->open(b);
  std::string a_piece(kPieceBytes, '\0');
  std::string b_piece(kPieceBytes, '\0');
  for (std::uint64_t done = 0; done < static_cast<std::uint64_t>(a_info->size); done += kPieceBytes) {
    if (a_file->read_at(done, a_piece) != b_file->read_at(done, b_piece) || a_piece != b_piece) return false;
  }
  return true;
}

}  // namespace millrace::detail
