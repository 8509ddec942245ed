#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/data_file.h"
#include "checkpoint/manifest.h"
#include "millrace/fs/file_system.h"

namespace millrace::checkpoint {

/// Says where a checkpoint is. People write it as `FOLDER`, for the latest one there, or as `FOLDER@NUMBER`.
struct CheckpointPath {
  static CheckpointPath parse(const std::string& text);

  std::string folder;
  std::optional<std::uint64_t> id{};
};

/// What a folder held when it was listed.
struct FolderListing {
  std::vector<std::string> names{};
  std::vector<std::uint64_t> checkpoints{};  ///< Their numbers, oldest first.
  std::uint64_t noted_latest = 0;            ///< The number in the name of the `latest-` file, or 0 if there is none.
};

/// Reads a folder of checkpoints, or a savepoint, which is such a folder with one. It takes no lock and changes
/// nothing, so a job that works there may remove a checkpoint while it is being read. Several threads may call its
/// const methods at once. Failures throw, naming the file.
class FolderReader {
 public:
  explicit FolderReader(const std::string& folder);

  /// The folder's path, which ends in a slash.
  const std::string& folder() const { return folder_; }

  /// Whether each request waits for a network, so that few, large and concurrent ones pay.
  bool is_remote() const { return files_->calls_at_once() > 1; }

  /// Throws if the folder has been used for checkpoints, but has no manifest.
  FolderListing list() const;

  /// Throws if the folder has lost its latest manifest, so that an earlier one would be taken for the latest.
  void require_latest(const FolderListing& listing) const;

  /// Returns the numbers of the checkpoints, oldest first. Throws if there are none, and says what is there instead.
  std::vector<std::uint64_t> list_checkpoints() const;

  /// Returns only that number, or else those of all the checkpoints. Throws if that checkpoint, or else the latest, is
  /// not there.
  std::vector<std::uint64_t> find_checkpoints(std::optional<std::uint64_t> id) const;

  Manifest read_manifest(std::uint64_t id) const;

  /// Reads the manifest of that number, or else the latest. Throws if there is no such checkpoint.
  Manifest find_manifest(std::optional<std::uint64_t> id) const;

  /// Learns the sizes of all data files from one listing. It must come after `read_manifest` and before
  /// `open_data_file`.
  void list_data_files();

  /// The size of a data file in that listing, if it was there.
  std::optional<std::uint64_t> size_of(std::uint64_t file) const;

  /// Opens a file for reading blobs that end no later than `end`.
  DataFileReader open_data_file(std::uint64_t file, std::uint64_t end, ReadRequests requests) const;

  /// Reads one blob by itself, as `DataFileReader::read` does.
  void read(const Blob& blob, const TakePiece& take) const;

 private:
  FolderListing list_used_folder() const;

  std::string folder_;
  std::shared_ptr<FileSystem> files_;
  std::map<std::uint64_t, std::uint64_t> sizes_;
};

}  // namespace millrace::checkpoint
