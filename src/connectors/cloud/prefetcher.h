#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>

#include "connectors/cloud/object_store.h"
#include "millrace/base/byte_size.h"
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
    std::size_t bytes = MiB(64).bytes;  ///< Of all that is kept or on its way.
    std::size_t files_ahead = 64;
    std::size_t expected_files = 200'000;
  };

  /// One for the process, so that its memory has one bound.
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
    std::uint64_t started_at;  // As a count of `take`s.
    std::shared_future<Contents> contents;
    bool is_used = false;
  };

  using Fetches = std::list<Fetch>;

  /// `fetches_.end()` if there is none.
  Fetches::iterator find_fetch(const std::string& path, const std::string& version);

  /// Returns false if there is no room for it.
  bool start_fetch(const std::string& path, const Expected& file);
  bool make_room(std::size_t bytes);

  const Limits limits_;
  std::stop_source ending_;

  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, Expected> expected_;
  std::uint64_t takes_ = 0;
  std::size_t bytes_ = 0;
  Fetches fetches_;  // The oldest is first. Destroying one waits for its thread.
};

}  // namespace millrace::cloud
