#include <fmt/format.h>
#include <re2/re2.h>

#include <cstdlib>
#include <map>
#include <set>
#include <stdexcept>
#include <utility>

#include "base/process_name.h"
#include "base/substrings.h"
#include "connectors/cloud/object_files.h"
#include "connectors/cloud/prefetcher.h"
#include "millrace/base/hash.h"
#include "millrace/base/mutex.h"
#include "millrace/base/shared.h"

namespace millrace::cloud {
namespace {

ObjectName name_of(const std::string& path) {
  // It is never destroyed, since files may still be being fetched ahead while the process exits.
  static const auto* const form = new RE2(R"((?s)\w+://([A-Za-z0-9][\w.-]*)(?:/(.*))?)");
  ObjectName name{path, "", ""};
  if (RE2::FullMatch(path, *form, &name.bucket, &name.key)) return name;
  throw std::runtime_error(
      fmt::format("{} must look like {}://BUCKET/KEY, in UTF-8", path, path.substr(0, path.find(':'))));
}

FileInfo describe(std::string path, const ObjectStore::Object& object) {
  return {.path = std::move(path),
          .size = object.size,
          .kind = object.key.ends_with('/') ? FileInfo::Kind::kFolder : FileInfo::Kind::kFile,
          .version = object.version,
          .modified_at = object.modified_at};
}

/// The sizes of the temporary files that this process has written, which spare a request as each is published. Such a
/// name is written only once. Thread-safe.
class TemporarySizes {
 public:
  void note(const std::string& path, std::int64_t size) {
    constexpr std::size_t kMost = 100'000;
    if (!label_of_temporary(path.substr(folder_of(path).size()))) return;
    const detail::Lock lock(mutex_);
    // On a cluster, another process may be the one that publishes them.
    if (sizes_.size() >= kMost) sizes_.clear();
    sizes_[path] = size;
  }

  std::optional<std::int64_t> take(const std::string& path) {
    const detail::Lock lock(mutex_);
    const auto known = sizes_.extract(path);
    return known ? std::optional(known.mapped()) : std::nullopt;
  }

 private:
  detail::Mutex mutex_;
  std::map<std::string, std::int64_t> sizes_ MILLRACE_GUARDED_BY(mutex_);
};

/// A folder is a prefix of keys that ends in a slash, and exists while any does.
class ObjectFileSystem final : public FileSystem {
 public:
  explicit ObjectFileSystem(std::function<std::shared_ptr<ObjectStore>()> connect) : store_(std::move(connect)) {}

  std::optional<FileInfo> stat(const std::string& path) override {
    const bool may_be_file = !name_of(path).key.empty() && !path.ends_with('/');
    if (const auto object = may_be_file ? store().head(name_of(path)) : std::nullopt) return describe(path, *object);
    std::optional<FileInfo> folder;
    store().list(name_of(path.ends_with('/') ? path : path + "/"), {.page_size = 1}, [&](const ObjectStore::Object&) {
      folder = {.path = path, .kind = FileInfo::Kind::kFolder};
      return false;
    });
    return folder;
  }

  std::vector<std::string> list(const std::string& folder) override { return list_after(folder, "", ""); }

  std::vector<FileInfo> find(const std::string& folder, const std::string& start,
                             const std::function<bool(const std::string&)>& is_wanted) override {
    return find_after(folder, start, "", is_wanted);
  }

  std::vector<std::string> list_after(const std::string& folder, const std::string& start,
                                      const std::string& after) override {
    std::set<std::string> names;
    for (const FileInfo& info :
         find_after(folder, start, after, [&after](const std::string& name) { return name > after; }))
      names.insert(info.path.substr(folder.size()));
    return {names.begin(), names.end()};
  }

  std::unique_ptr<ReadableFile> open(const std::string& path) override { return open_object(store(), name_of(path)); }

  std::unique_ptr<ReadableFile> open_found(const FileInfo& file) override {
    return open_object(store(), name_of(file.path),
                       {.version = file.version,
                        .size = static_cast<std::uint64_t>(file.size),
                        .contents = Prefetcher::instance().take(file)});
  }

  void expect_reads(std::span<const FileInfo> files) override {
    if (files.empty()) return;
    Prefetcher::instance().expect(files, [store = *store_](const std::string& path, std::size_t size) {
      return store->read(name_of(path), 0, size);
    });
  }

  std::unique_ptr<WritableFile> create(const std::string& path) override {
    return create_object(store(), name_of(path), [this, path](std::int64_t size) { sizes_.note(path, size); });
  }

  bool create_if_absent(const std::string& path, std::string_view contents) override {
    // The object that is in the way may be from our own first try, whose reply was lost.
    const std::string writer = detail::random_token();
    return store().put(name_of(path), contents, writer) ||
           store().head(name_of(path)).value_or(ObjectStore::Object()).writer == writer;
  }

  void publish(const std::string& temporary, const std::string& path) override {
    const ObjectName from = name_of(temporary);
    try {
      copy(temporary, path);
    } catch (const std::runtime_error&) {
      if (store().head(from) || !store().head(name_of(path))) throw;
    }
    store().remove(from);
  }

  /// Not every store can make a copy conditional, so a small object claims the name meanwhile. It names the temporary
  /// file, by which a repeat after a crash knows the claim for its own.
  bool publish_if_absent(const std::string& temporary, const std::string& path) override {
    const std::string folder = folder_of(path);
    const std::string claim =
        fmt::format("{}{}{:016x}.claim", folder, kTemporaryStart, detail::hash_bytes(path.substr(folder.size())));
    if (!create_if_absent(claim, temporary) && !has_contents(claim, temporary)) return false;
    const bool is_free = !store().head(name_of(path));
    if (is_free) copy(temporary, path);
    remove(claim);
    if (is_free) remove(temporary);
    return is_free;
  }

  void remove(const std::string& path) override { store().remove(name_of(path)); }
  bool needs_leases() const override { return true; }

  bool shows_unfinished_files() const override { return false; }
  std::size_t calls_at_once() const override { return 32; }

 private:
  ObjectStore& store() const { return **store_; }

  void copy(const std::string& temporary, const std::string& path) {
    std::optional<std::int64_t> size = sizes_.take(temporary);
    if (!size) {
      const std::optional<ObjectStore::Object> source = store().head(name_of(temporary));
      if (!source) throw std::runtime_error(fmt::format("cannot publish {}: {} is gone", path, temporary));
      size = source->size;
    }
    store().copy(name_of(temporary), name_of(path), *size);
  }

  std::vector<FileInfo> find_after(const std::string& folder, const std::string& start, const std::string& after,
                                   const std::function<bool(const std::string&)>& is_wanted) const {
    const std::string prefix = name_of(folder).key;
    std::vector<FileInfo> found;
    const auto take = [&](const ObjectStore::Object& object) {
      const std::size_t slashes = object.key.ends_with('/') ? 1 : 0;
      // Some tools mark a folder with an empty object of its own name.
      if (object.key.size() <= prefix.size() + slashes) return true;
      const std::string name = object.key.substr(prefix.size(), object.key.size() - prefix.size() - slashes);
      if (name.starts_with(start) && is_wanted(name)) found.push_back(describe(folder + name, object));
      return true;
    };
    // MinIO refuses a prefix whose last name is dots.
    store().list(name_of(folder + std::string(detail::without_trailing(start, "."))),
                 {.after = after.empty() ? "" : prefix + after}, take);
    return found;
  }

  /// An object that has just been removed gives false too.
  bool has_contents(const std::string& path, const std::string& contents) const {
    try {
      return read_file(path) == contents;
    } catch (const std::runtime_error&) {
      if (store().head(name_of(path))) throw;
      return false;
    }
  }

  Shared<std::shared_ptr<ObjectStore>> store_;  // It connects on first use, so a job with no such path pays nothing.
  TemporarySizes sizes_;
};

}  // namespace

void use_s3(const S3Options& options) {
  register_file_system("s3", std::make_shared<ObjectFileSystem>([options] { return make_s3(options); }));
}
void use_gcs(const GcsOptions& options) {
  register_file_system("gs", std::make_shared<ObjectFileSystem>([options] { return make_gcs(options); }));
}

}  // namespace millrace::cloud

// The component's link options ask for this symbol, so that linking it is enough.
extern "C" const bool millrace_cloud_is_linked = [] {
  millrace::cloud::use_s3({});
  millrace::cloud::use_gcs({});
  return true;
}();
