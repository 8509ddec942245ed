// A savepoint is a folder with one checkpoint and all the bytes that it refers to, so it can be moved anywhere.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "checkpoint/folder_reader.h"

namespace millrace::checkpoint {

/// Reads a checkpoint as `find_manifest` does, and lists the data files. Throws if it holds no state. If a later
/// checkpoint shows that its job went on to publish what this one holds, the result no longer says that it awaits
/// publishing.
Manifest read_for_start(FolderReader& folder, std::optional<std::uint64_t> id);

/// Copies the bytes that the manifest refers to, checking them, and makes it refer to the copies. `create_file` is
/// called for each new data file, and `on_progress` for each piece.
void copy_blobs(const FolderReader& from, Manifest& manifest, const std::function<DataFileWriter()>& create_file,
                const std::function<void()>& on_progress);

/// Writes one savepoint. It is whole once it has a manifest, which is written last.
class SavepointWriter {
 public:
  /// Claims the folder. Throws if that holds anything, or cannot be written.
  explicit SavepointWriter(const std::string& folder);
  SavepointWriter(const SavepointWriter&) = delete;
  SavepointWriter& operator=(const SavepointWriter&) = delete;

  /// Removes a savepoint that is not whole, so that its name can be used again.
  ~SavepointWriter();

  void write(const FolderReader& from, Manifest manifest);

 private:
  std::string folder_;
  std::shared_ptr<FileSystem> files_;
  std::vector<std::string> unfinished_;  // The paths that have been created, oldest first.
};

}  // namespace millrace::checkpoint
