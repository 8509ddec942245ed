#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "base/connector_memory.h"
#include "connectors/cloud/object_store.h"
#include "millrace/base/byte_size.h"
#include "millrace/base/mutex.h"
#include "millrace/fs/file_system.h"

namespace millrace::cloud {

/// Fetches small objects before they are opened, since a worker that read them one by one would mostly wait.
///
/// It is told which files were matched, and does nothing until one is opened. It then fetches that one and those that
/// follow it by name. Contents are kept after their use for as long as there is room, because some formats open a file
/// twice. They are handed out only for the version that was asked for, and a fetch that failed leaves the reader to
/// make its own, so what is read is the same with or without this. Thread-safe.
class Prefetcher {
 public:
  using Contents = std::shared_ptr<const std::string>;

  /// Reads this many bytes from the start of an object.
  using Read = std::function<ObjectStore::Range(const std::string& path, std::size_t size)>;

  struct Limits {
    std::size_t largest_file = MiB(8).bytes;
    std::size_t bytes = MiB(64).bytes;  ///< The most that is kept or on its way, if the job's memory limit allows it.
    std::size_t files_ahead = 64;
    std::size_t expected_files = 200'000;
  };

  /// The process has only one, so that its memory has one bound.
  static Prefetcher& instance();

  explicit Prefetcher(const Limits& limits) : limits_(limits) {}
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() { ending_.request_stop(); }

  void expect(std::span<const FileInfo> files, Read read);

  /// Waits for the file's contents. Null if it was not expected, or could not be fetched as it is described.
  Contents take(const FileInfo& file);

 private:
  struct Expected {
    std::size_t size;
    std::string version;
    std::shared_ptr<const Read> read;
  };

  struct Fetch {
    std::string path;
    std::string version;
    std::size_t bytes;
    std::uint64_t started_at;  // The number of calls of `take` before it started.
    std::shared_future<Contents> contents;
    bool is_used = false;
  };

  using Fetches = std::list<Fetch>;

  /// Returns `fetches_.end()` if there is none.
  Fetches::iterator find_fetch(const std::string& path, const std::string& version) MILLRACE_REQUIRES(mutex_);

  /// Returns false if there is no room for it.
  bool start_fetch(const std::string& path, const Expected& file) MILLRACE_REQUIRES(mutex_);
  std::size_t capacity() MILLRACE_REQUIRES(mutex_);
  bool make_room(std::size_t bytes) MILLRACE_REQUIRES(mutex_);

  const Limits limits_;
  std::stop_source ending_;

  detail::Mutex mutex_;
  std::map<std::string, Expected> expected_ MILLRACE_GUARDED_BY(mutex_);
  std::optional<detail::BufferShare> share_ MILLRACE_GUARDED_BY(mutex_);  // It is taken with the first fetch.
  std::uint64_t takes_ MILLRACE_GUARDED_BY(mutex_) = 0;
  std::size_t bytes_ MILLRACE_GUARDED_BY(mutex_) = 0;
  Fetches fetches_ MILLRACE_GUARDED_BY(mutex_);  // The oldest is first. Destroying one waits for its thread.
};

}  // namespace millrace::cloud
