#pragma once

#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>

#include "millrace/fs/file_system.h"

namespace millrace::test {

/// Serves `memory://` for reading, so that a fuzzer's patterns never reach a disk.
class MemoryFiles final : public FileSystem {
 public:
  /// By their whole paths.
  static std::map<std::string, std::string>& contents() {
    static std::map<std::string, std::string> all = [] {
      register_file_system("memory", std::make_shared<MemoryFiles>());
      return std::map<std::string, std::string>();
    }();
    return all;
  }

  std::optional<FileInfo> stat(const std::string& path) override {
    const auto file = contents().find(path);
    if (file != contents().end()) return FileInfo{.path = path, .size = std::ssize(file->second)};
    if (list(path.ends_with('/') ? path : path + "/").empty()) return std::nullopt;
    return FileInfo{.path = path, .kind = FileInfo::Kind::kFolder};
  }

  std::vector<std::string> list(const std::string& folder) override {
    std::set<std::string> names;
    for (const auto& [path, bytes] : contents()) {
      if (path.starts_with(folder))
        names.insert(path.substr(folder.size(), path.find('/', folder.size()) - folder.size()));
    }
    return {names.begin(), names.end()};
  }

  std::unique_ptr<ReadableFile> open(const std::string& path) override {
    return std::make_unique<File>(contents().at(path));
  }

  std::unique_ptr<WritableFile> create(const std::string&) override { refuse(); }
  bool create_if_absent(const std::string&, std::string_view) override { refuse(); }
  void publish(const std::string&, const std::string&) override { refuse(); }
  void remove(const std::string&) override { refuse(); }

 private:
  class File final : public ReadableFile {
   public:
    explicit File(std::string_view bytes) : bytes_(bytes) {}

    std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override {
      return offset > bytes_.size() ? 0 : bytes_.copy(buffer.data(), buffer.size(), offset);
    }

   private:
    std::string_view bytes_;
  };

  [[noreturn]] static void refuse() { throw std::logic_error("these files are only for reading"); }
};

}  // namespace millrace::test
