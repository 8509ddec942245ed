#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "checkpoint/folder_reader.h"

namespace millrace::inspect {

/// The job that works in a folder has removed the checkpoint that was being read. That is no damage.
class CheckpointRemoved : public std::runtime_error {
 public:
  CheckpointRemoved(const std::string& folder, std::uint64_t id);
};

/// A folder of checkpoints in which a job may be adding new ones and removing old ones.
class Folder {
 public:
  /// Throws if the path names a file.
  explicit Folder(const std::string& path);

  /// The folder's path, which ends in a slash.
  const std::string& path() const { return reader_.folder(); }
  checkpoint::FolderReader& reader() { return reader_; }

  /// Returns the checkpoints' numbers, oldest first, or only the one that is `wanted`. Throws if that leaves none.
  std::vector<std::uint64_t> list(std::optional<std::uint64_t> wanted = {}) const;

  /// Throws `CheckpointRemoved`, or another error for damage.
  checkpoint::Manifest read_manifest(std::uint64_t id) const;

  /// When the checkpoint was taken. Format version 1 does not say, so there it is when the manifest was written.
  Timestamp time_of(const checkpoint::Manifest& manifest) const;

  /// Says whether a failure to read a checkpoint is explained by its job's having removed it.
  bool was_removed(std::uint64_t id) const;

 private:
  checkpoint::FolderReader reader_;
};

/// Calls `read`. If that throws `CheckpointRemoved` the job has added a newer one, so it is called again, unless `path`
/// asks for a particular number.
void retry_if_removed(const checkpoint::CheckpointPath& path, const std::function<void()>& read);

/// Calls `read` with the checkpoint that a person has named. If they named the latest and the job replaces it, `read`
/// is called again with the new one.
void read_checkpoint(const checkpoint::CheckpointPath& path,
                     const std::function<void(Folder&, const checkpoint::Manifest&)>& read);

/// Returns the records of a step's state and of its queue. `name` may be that of a composite, if only one step within
/// it holds anything. Otherwise this throws, and lists the steps.
std::vector<const checkpoint::SavedStep*> find_step(const checkpoint::Manifest& manifest, const std::string& name);

/// Does the same, except that an empty name stands for all steps.
std::vector<const checkpoint::SavedStep*> find_steps(const checkpoint::Manifest& manifest, const std::string& name);

}  // namespace millrace::inspect
