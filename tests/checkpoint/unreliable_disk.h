#pragma once

#include <map>
#include <system_error>

#include "millrace/base/mutex.h"
#include "millrace/fs/file_system.h"

namespace millrace::test {

/// A file system in memory that keeps only the promises of the interface.
class UnreliableDisk final : public FileSystem {
 public:
  enum class Fault : std::uint8_t { kPowerCut, kFull };

  /// After this many more changes, the power is cut and every operation fails, or the disk is full and every write.
  void fail_after(std::size_t changes, Fault fault) {
    const detail::Lock lock(mutex_);
    changes_left_ = changes;
    fault_ = fault;
  }

  /// Back in order. A file that was never closed has lost half of what it held, and the rest is garbage.
  void repair() {
    const detail::Lock lock(mutex_);
    changes_left_ = SIZE_MAX;
    for (auto& [path, file] : files_) {
      if (!file.is_synced) file = {std::string(file.bytes.size() / 2, '?'), true};
    }
  }

  std::map<std::string, std::string> files_in(const std::string& folder) {
    const detail::Lock lock(mutex_);
    std::map<std::string, std::string> found;
    for (const auto& [path, file] : files_) {
      if (path.starts_with(folder)) found[path.substr(folder.size())] = file.bytes;
    }
    return found;
  }

  std::optional<FileInfo> stat(const std::string& path) override {
    const detail::Lock lock(mutex_);
    return files_.contains(path) ? std::optional(FileInfo{path, std::ssize(files_[path].bytes)}) : std::nullopt;
  }

  std::vector<std::string> list(const std::string& folder) override {
    std::vector<std::string> names;
    for (const auto& [name, bytes] : files_in(folder)) names.push_back(name);
    return names;
  }

  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    const detail::Lock lock(mutex_);
    return std::make_unique<Reader>(files_.at(path).bytes);
  }

  std::unique_ptr<WritableFile> create(const std::string& path) override {
    change(true, [&](Files& files) { files[path] = {}; });
    return std::make_unique<Writer>(*this, path);
  }

  bool create_if_absent(const std::string& path, std::string_view contents) override {
    bool created = false;
    change(true, [&](Files& files) { created = files.emplace(path, File{std::string(contents), true}).second; });
    return created;
  }

  /// As an object store must: a copy, then a removal.
  void publish(const std::string& temporary, const std::string& path) override {
    change(true, [&](Files& files) { files[path] = files.at(files.contains(temporary) ? temporary : path); });
    remove(temporary);
  }

  void remove(const std::string& path) override {
    change(false, [&](Files& files) { files.erase(path); });
  }

 private:
  struct File {
    std::string bytes;
    bool is_synced = false;
  };

  using Files = std::map<std::string, File>;

  struct Reader final : ReadableFile {
    explicit Reader(std::string all) : bytes(std::move(all)) {}
    std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override {
      return bytes.copy(buffer.data(), buffer.size(), std::min(offset, bytes.size()));
    }
    std::string bytes;
  };

  struct Writer final : WritableFile {
    Writer(UnreliableDisk& on, std::string to) : disk(on), path(std::move(to)) {}
    void append(std::string_view bytes) override {
      disk.change(true, [&](Files& files) { files.at(path).bytes += bytes; });
    }
    void close() override {
      disk.change(true, [&](Files& files) { files.at(path).is_synced = true; });
    }
    UnreliableDisk& disk;
    std::string path;
  };

  template <class Change>
  void change(bool takes_space, const Change& make) {
    const detail::Lock lock(mutex_);
    if (changes_left_ == 0 && fault_ == Fault::kPowerCut)
      throw std::system_error(std::make_error_code(std::errc::io_error));
    if (changes_left_ == 0 && takes_space) throw std::system_error(std::make_error_code(std::errc::no_space_on_device));
    if (changes_left_ != 0) --changes_left_;
    make(files_);
  }

  detail::Mutex mutex_;
  Files files_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t changes_left_ MILLRACE_GUARDED_BY(mutex_) = SIZE_MAX;
  Fault fault_ MILLRACE_GUARDED_BY(mutex_) = Fault::kFull;
};

}  // namespace millrace::test
