#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>

#include "checkpoint/manifest.h"
#include "millrace/fs/file_system.h"

namespace millrace::checkpoint {

/// Another job has committed a checkpoint in the folder, so this one must end.
class TakenOver : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A folder of checkpoints, locked for as long as this lives. One thread at a time. Failures throw, naming the file.
class Store {
 public:
  /// Gives each piece of some bytes to the function that it is called with.
  using Pieces = std::function<void(const std::function<void(std::string_view)>&)>;

  /// Reads the latest manifest or, in a new folder, writes an empty one. One that `takes_over` does without the lock if
  /// it must, since a former owner that is paused still has it.
  Store(const std::string& folder, bool takes_over);

  /// Writes the latest manifest again under the next number, so that any former owner's next commit fails.
  void shut_out_former_owner();

  const Manifest& latest() const { return latest_; }

  /// Throws after the last piece if the checksum does not match, so use none before it returns.
  void read(const Blob& blob, const std::function<void(std::string_view)>& take);

  /// Adds to the data file of the next checkpoint.
  Blob write(const Pieces& pieces);

  /// Makes all that was written durable.
  void close_data_file();

  /// Removes what was written since the last commit, after a failure has left that in doubt.
  void abandon_data_file();

  /// Whether the blob's file is mostly dead, so that writing the blob again would free more than it costs.
  bool is_worth_moving(const Blob& blob) const;

  /// Makes the manifest durable, then removes all that it does not refer to. After a failure, it may be called
  /// again with the same manifest.
  void commit(Manifest manifest);

 private:
  struct Usage {
    std::uint64_t size = 0;
    std::uint64_t live = 0;
  };

  void load_latest();
  void create_manifest(Manifest& manifest);
  void prune();
  std::string data_path(std::uint64_t file) const;
  [[noreturn]] void refuse(const std::string& path, std::string_view fault) const;

  std::string folder_;
  std::shared_ptr<FileSystem> files_;
  std::shared_ptr<const void> lock_;
  Manifest latest_;
  std::set<std::string> removable_;  // What was there at the start, or is ours. The rest is a successor's.
  std::map<std::uint64_t, Usage> usage_;
  std::unique_ptr<WritableFile> open_file_;
  std::optional<Blob> next_;  // Where the next blob starts, once the next checkpoint has a data file.
  std::uint64_t writer_;
};

}  // namespace millrace::checkpoint
