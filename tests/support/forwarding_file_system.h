#pragma once

#include <millrace/fs/file_system.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>

namespace millrace::test {

/// Serves `scheme:///path` from the local disk, and reports each change once it is made, as "verb name".
class ForwardingFileSystem : public FileSystem {
 public:
  using Observer = std::function<void(const std::string&)>;

  ForwardingFileSystem(const std::string& scheme, Observer after) : start_(scheme + "://"), after_(std::move(after)) {}

  std::optional<FileInfo> stat(const std::string& path) override { return local_->stat(local(path)); }
  std::vector<std::string> list(const std::string& folder) override { return local_->list(local(folder)); }
  std::unique_ptr<ReadableFile> open(const std::string& path) override { return local_->open(local(path)); }
  std::shared_ptr<const void> try_lock(const std::string& folder) override { return local_->try_lock(local(folder)); }

  std::unique_ptr<WritableFile> create(const std::string& path) override {
    return std::make_unique<File>(local_->create(local(path)), [this, path](const char* verb) { report(verb, path); });
  }

  bool create_if_absent(const std::string& path, std::string_view contents) override {
    const bool created = local_->create_if_absent(local(path), contents);
    report("commit", path);
    return created;
  }

  void publish(const std::string& temporary, const std::string& path) override {
    local_->publish(local(temporary), local(path));
    report("publish", path);
  }

  void remove(const std::string& path) override {
    local_->remove(local(path));
    report("remove", path);
  }

 private:
  class File final : public WritableFile {
   public:
    File(std::unique_ptr<WritableFile> file, std::function<void(const char*)> report)
        : file_(std::move(file)), report_(std::move(report)) {}
    void append(std::string_view bytes) override {
      file_->append(bytes);
      report_("append");
    }
    void close() override {
      file_->close();
      report_("close");
    }

   private:
    std::unique_ptr<WritableFile> file_;
    std::function<void(const char*)> report_;
  };

  std::string local(const std::string& path) const { return path.substr(start_.size()); }
  void report(const char* verb, const std::string& path) const {
    after_(verb + (" " + path.substr(folder_of(path).size())));
  }

  std::string start_;
  Observer after_;
  std::shared_ptr<FileSystem> local_ = file_system_for("/");
};

}  // namespace millrace::test
