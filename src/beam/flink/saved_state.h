// Finds Flink's checkpoints and savepoints, and reads what the launcher has put into them.
#pragma once

#include <google/protobuf/struct.pb.h>

#include <cstdint>
#include <optional>
#include <string>

namespace millrace::flink {

/// A checkpoint or a savepoint.
struct SavedState {
  /// When its job was started, in milliseconds. Checkpoints' numbers start again with a rollback, and this does not.
  std::int64_t launched_at() const;

  std::string folder;  ///< It is empty if only the mark of its job is left.
  std::uint64_t number = 0;
  google::protobuf::Struct description{};
};

/// Returns the latest that is in the folder, or is the folder. It has that number, if one is given. Throws for one that
/// is damaged, or is of a job that the launcher did not run.
std::optional<SavedState> find_saved_state(const std::string& folder, std::optional<std::uint64_t> number = {});

/// Returns where the job of a `--checkpoint_dir` stands, which may be past all the state that is in it.
std::optional<SavedState> find_latest_of_job(const std::string& folder);

/// Savepoints refer to their files by relative paths, so a copy is as good.
void copy_savepoint(const std::string& from, const std::string& to);

/// Flink needs a scheme, and has another working folder.
std::string as_uri(const std::string& path);

/// The opposite, for a path that Flink has given.
std::string as_path(const std::string& uri);

}  // namespace millrace::flink
