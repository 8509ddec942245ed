#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "checkpoint/folder_reader.h"

namespace millrace::checkpoint {

/// Another job has committed a checkpoint in the folder, so this one must end.
class TakenOver : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A job's folder of checkpoints, which is locked for as long as this object lives. Several threads may call its const
/// methods at once, but no other may be called meanwhile. Failures throw, naming the file.
class Store {
 public:
  /// Reads the latest manifest or, in a new folder, writes an empty one. One that `takes_over` does without the lock if
  /// it must, since a former owner that is paused still has it. Each commit leaves the last `keep` checkpoints.
  Store(const std::string& folder, bool takes_over, std::size_t keep = 1);

  /// Writes the latest manifest again under the next number, so that any former owner's next commit fails.
  void shut_out_former_owner();

  const Manifest& latest() const { return latest_; }

  /// Whether that manifest was read from this folder, so that its blobs are here.
  bool holds(const Manifest& manifest) const;

  /// Whether each request waits for a network, so that few, large and concurrent ones pay.
  bool is_remote() const { return reader_.is_remote(); }

  /// Has the reader list the data files that the folder has now, and returns it.
  const FolderReader& list_data_files();
  const FolderReader& reader() const { return reader_; }

  /// Returns the id of another data file of the next checkpoint, which any thread may then create.
  std::uint64_t reserve_data_file();
  DataFileWriter create_data_file(std::uint64_t file) const;

  /// Removes the files that were reserved since the last commit, after a failure has left them in doubt.
  void abandon_data_files();

  /// Whether the blob's file is mostly dead, so that writing the blob again would free more than it costs.
  bool is_worth_moving(const Blob& blob) const;

  /// From now on these checkpoints are kept too, however old they are.
  void set_pinned(std::set<std::uint64_t> ids) { pinned_ = std::move(ids); }

  /// Makes the manifest durable, then removes the checkpoints that are no longer kept, and the files that only those
  /// refer to. Its data files must have been closed. After a failure, it may be called again with the same manifest.
  void commit(Manifest manifest);

 private:
  struct Usage {
    std::uint64_t size = 0;
    std::uint64_t live = 0;
  };

  /// What pruning must know of a checkpoint.
  struct Kept {
    std::uint64_t captured_as = 0;
    std::uint64_t writer = 0;
    std::set<std::uint64_t> files{};
  };

  void load();
  void load_earlier(std::uint64_t id);
  void remember(const Manifest& manifest);
  void create_manifest(Manifest& manifest);
  void count_usage();
  void forget_old_checkpoints();
  void prune();
  std::string data_path(std::uint64_t file) const;

  FolderReader reader_;
  const std::string& folder_ = reader_.folder();
  std::shared_ptr<FileSystem> files_;
  std::shared_ptr<const void> lock_;
  std::size_t keep_;
  Manifest latest_;
  std::map<std::uint64_t, Kept> kept_;
  std::set<std::uint64_t> pinned_;
  std::set<std::string> removable_;       // These were there at the start, or are ours. The rest are a successor's.
  std::map<std::uint64_t, Usage> usage_;  // It has the data files that the latest manifest refers to.
  std::vector<std::uint64_t> reserved_;
  std::uint64_t writer_;
};

}  // namespace millrace::checkpoint
