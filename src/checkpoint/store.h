#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "checkpoint/data_file.h"
#include "checkpoint/manifest.h"
#include "millrace/fs/file_system.h"

namespace millrace::checkpoint {

/// Another job has committed a checkpoint in the folder, so this one must end.
class TakenOver : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A folder of checkpoints, which is locked for as long as this object lives. Several threads may call its const
/// methods at once, but no other may be called meanwhile. Failures throw, naming the file.
class Store {
 public:
  /// Reads the latest manifest or, in a new folder, writes an empty one. One that `takes_over` does without the lock if
  /// it must, since a former owner that is paused still has it.
  Store(const std::string& folder, bool takes_over);

  /// Writes the latest manifest again under the next number, so that any former owner's next commit fails.
  void shut_out_former_owner();

  const Manifest& latest() const { return latest_; }

  /// Whether each request waits for a network, so that few, large and concurrent ones pay.
  bool is_remote() const { return files_->calls_at_once() > 1; }

  /// Learns the sizes of all data files from one listing. It must come before `open_data_file`.
  void list_data_files();

  /// Opens a file for reading blobs that end no later than `end`.
  DataFileReader open_data_file(std::uint64_t file, std::uint64_t end, ReadRequests requests) const;

  /// Reads one blob by itself, as `DataFileReader::read` does.
  void read(const Blob& blob, const TakePiece& take);

  /// Returns the id of another data file of the next checkpoint, which any thread may then create.
  std::uint64_t reserve_data_file();
  DataFileWriter create_data_file(std::uint64_t file) const;

  /// Removes the files that were reserved since the last commit, after a failure has left them in doubt.
  void abandon_data_files();

  /// Whether the blob's file is mostly dead, so that writing the blob again would free more than it costs.
  bool is_worth_moving(const Blob& blob) const;

  /// Makes the manifest durable, then removes all that it does not refer to. Its data files must have been closed.
  /// After a failure, it may be called again with the same manifest.
  void commit(Manifest manifest);

 private:
  struct Usage {
    std::uint64_t size = 0;
    std::uint64_t live = 0;
  };

  void load_latest();
  void create_manifest(Manifest& manifest);
  void count_usage();
  void prune();
  std::string data_path(std::uint64_t file) const;

  std::string folder_;
  std::shared_ptr<FileSystem> files_;
  std::shared_ptr<const void> lock_;
  Manifest latest_;
  std::set<std::string> removable_;       // These were there at the start, or are ours. The rest are a successor's.
  std::map<std::uint64_t, Usage> usage_;  // It has the data files that the latest manifest refers to.
  std::map<std::string, std::uint64_t> listed_sizes_;  // The keys are paths.
  std::vector<std::uint64_t> reserved_;
  std::uint64_t writer_;
};

}  // namespace millrace::checkpoint
