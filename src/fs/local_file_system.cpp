#include "fs/local_file_system.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <set>
#include <system_error>
#include <thread>

#include "base/descriptor.h"
#include "fs/concurrent_calls.h"
#include "fs/direct_writer.h"

namespace millrace::detail {
namespace {

std::string native(const std::string& path) {
  constexpr std::string_view kScheme = "file://";
  const std::string rest = path.substr(path.starts_with(kScheme) ? kScheme.size() : 0);
  return rest.empty() ? "." : rest;
}

bool means_absent(int error) { return error == ENOENT || error == ENOTDIR; }

/// A new name is durable only once its folder is.
void sync_folder_of(const std::string& path) {
  const std::string folder = native(folder_of(path));
  try {
    Descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open", folder).sync();
  } catch (const std::system_error& error) {
    // Some file systems cannot sync a folder, and a drop box cannot be opened.
    if (error.code() != std::errc::invalid_argument && error.code() != std::errc::permission_denied) throw;
  }
}

/// A disk serves many syncs in little more than the time of one. But each holds a file open, every worker may have as
/// many under way, and a process is often allowed only 1,024 open files.
std::size_t syncs_at_once() {
  static const std::size_t count = [] {
    constexpr std::size_t kMost = 16;
    ::rlimit open_files{};
    ::getrlimit(RLIMIT_NOFILE, &open_files);
    const std::size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
    return std::clamp<std::size_t>(std::min<std::size_t>(open_files.rlim_cur, 2048) / 16 / cores, 1, kMost);
  }();
  return count;
}

void sync_folders(const std::set<std::string>& folders) {
  const std::vector<std::string> all(folders.begin(), folders.end());
  const std::size_t threads = std::min(syncs_at_once(), all.size());
  std::atomic<std::size_t> next = 0;
  ConcurrentCalls calls(threads);
  for (std::size_t thread = 0; thread < threads; ++thread) {
    calls.start([&all, &next] {
      for (std::size_t index = next++; index < all.size(); index = next++) sync_folder_of(all[index]);
    });
  }
  calls.wait();
}

/// Adds the folders that have gained a name to `unsynced`.
void create_folder(const std::string& folder, std::set<std::string>& unsynced) {
  std::error_code error;
  for (auto each = std::filesystem::path(native(folder)).parent_path();
       !each.empty() && !std::filesystem::exists(each, error); each = each.parent_path())
    unsynced.insert(folder_of(each.native()));
  std::filesystem::create_directories(native(folder), error);
  if (error) throw std::system_error(error, "cannot create the folder " + folder);
}

void create_folder(const std::string& folder) {
  std::set<std::string> unsynced;
  create_folder(folder, unsynced);
  for (const std::string& each : unsynced) sync_folder_of(each);
}

class LocalReadableFile final : public ReadableFile {
 public:
  explicit LocalReadableFile(const std::string& path)
      : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "open", path) {}
  std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override { return file_.read_at(offset, buffer); }

 private:
  Descriptor file_;
};

class LocalWritableFile final : public WritableFile {
 public:
  explicit LocalWritableFile(const std::string& path)
      : path_(path), file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), "create", path) {}

  void expect_no_reads() override { direct_.emplace(file_); }

  void append(std::string_view bytes) override {
    if (direct_) {
      direct_->append(bytes);
      return;
    }
    file_.append(bytes);
    size_ += bytes.size();
    // The disk works while the rest is made. Only whole steps are started, so that no page is written twice.
    constexpr std::uint64_t kStep = std::uint64_t{2} << 20U;
    const std::uint64_t whole_steps = size_ / kStep * kStep;
    if (whole_steps > started_) file_.start_writeback(started_, whole_steps - started_);
    started_ = whole_steps;
  }

  void close() override {
    if (direct_) direct_->finish();
    file_.sync();
    sync_folder_of(path_);
  }

 private:
  std::string path_;
  Descriptor file_;
  std::optional<DirectWriter> direct_;
  std::uint64_t size_ = 0;
  std::uint64_t started_ = 0;  ///< The disk has been given the bytes before this.
};

class LocalFileSystem final : public FileSystem {
 public:
  std::optional<FileInfo> stat(const std::string& path) override {
    struct statx status{};
    const auto look = [&status, name = native(path)](int flags) {
      return ::statx(AT_FDCWD, name.c_str(), flags, STATX_BASIC_STATS | STATX_BTIME, &status) == 0;
    };
    const bool exists = look(AT_SYMLINK_NOFOLLOW);
    const bool is_link = exists && S_ISLNK(status.stx_mode);
    if (!exists || (is_link && !look(0))) {
      if (means_absent(errno) || errno == ELOOP) return std::nullopt;
      throw_errno("read", path);
    }
    FileInfo info{.path = path, .size = static_cast<std::int64_t>(status.stx_size), .is_link = is_link};
    if (!S_ISREG(status.stx_mode))
      info.kind = S_ISDIR(status.stx_mode) ? FileInfo::Kind::kFolder : FileInfo::Kind::kOther;
    info.modified_at = Timestamp(std::chrono::seconds(status.stx_mtime.tv_sec)) +
                       std::chrono::floor<Duration>(std::chrono::nanoseconds(status.stx_mtime.tv_nsec));
    info.version = fmt::format("{}.{:09}", status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec);
    // An inode's number is soon given out again, so its time of birth goes with it. A device's may change at a reboot.
    const statx_timestamp born = (status.stx_mask & STATX_BTIME) != 0 ? status.stx_btime : statx_timestamp{};
    info.identity = fmt::format("{}@{}.{:09}", status.stx_ino, born.tv_sec, born.tv_nsec);
    return info;
  }

  std::vector<std::string> list(const std::string& folder) override {
    std::vector<std::string> names;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(native(folder), error)) {
      names.push_back(entry.path().filename());
    }
    if (error && !means_absent(error.value())) throw std::system_error(error, "cannot list " + folder);
    return names;
  }

  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    return std::make_unique<LocalReadableFile>(native(path));
  }

  std::unique_ptr<WritableFile> create(const std::string& path) override {
    create_folder(folder_of(path));
    return std::make_unique<LocalWritableFile>(native(path));
  }

  bool create_if_absent(const std::string& path, std::string_view contents) override {
    const std::string temporary = temporary_path_beside(path);
    bool created = false;
    try {
      const std::unique_ptr<WritableFile> file = create(temporary);
      file->append(contents);
      file->close();
      created = ::link(native(temporary).c_str(), native(path).c_str()) == 0;
      if (!created && errno != EEXIST) throw_errno("create", path);
    } catch (...) {
      remove(temporary);
      throw;
    }
    remove(temporary);
    sync_folder_of(path);
    return created;
  }

  void publish(const std::string& temporary, const std::string& path) override {
    const Publication file{temporary, path};
    publish_all({&file, 1});
  }

  void publish_all(std::span<const Publication> files) override {
    std::set<std::string> folders;
    for (const Publication& file : files) folders.insert(folder_of(file.path));
    // New folders are durable before anything moves into them, or a crash could leave a file with no name.
    std::set<std::string> parents;
    for (const std::string& folder : folders) create_folder(folder, parents);
    sync_folders(parents);
    for (const Publication& file : files) {
      if (std::rename(native(file.temporary).c_str(), native(file.path).c_str()) == 0) continue;
      const int error = errno;
      const bool was_published = !stat(file.temporary) && stat(file.path);
      if (!was_published) throw std::system_error(error, std::generic_category(), "cannot publish " + file.path);
    }
    sync_folders(folders);
  }

  bool publish_if_absent(const std::string& temporary, const std::string& path) override {
    create_folder(folder_of(path));
    if (::renameat2(AT_FDCWD, native(temporary).c_str(), AT_FDCWD, native(path).c_str(), RENAME_NOREPLACE) != 0) {
      if (errno == EEXIST) return false;
      // Some file systems, NFS among them, lack that flag. They have hard links, or else nothing atomic.
      if (::link(native(temporary).c_str(), native(path).c_str()) != 0)
        return FileSystem::publish_if_absent(temporary, path);
      remove(temporary);
    }
    sync_folder_of(path);
    return true;
  }

  void remove(const std::string& path) override {
    if (::unlink(native(path).c_str()) != 0 && !means_absent(errno)) throw_errno("remove", path);
  }

  std::shared_ptr<const void> try_lock(const std::string& folder) override {
    create_folder(folder);
    const std::string path = native(folder);
    auto file = std::make_shared<Descriptor>(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open", path);
    return file->try_lock() ? file : nullptr;
  }

  std::size_t closes_at_once() const override { return syncs_at_once(); }
};

}  // namespace

std::shared_ptr<FileSystem> make_local_file_system() { return std::make_shared<LocalFileSystem>(); }

}  // namespace millrace::detail
