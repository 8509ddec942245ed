#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/plan/plan.h"
#include "fs/spill_file.h"
#include "millrace/base/mutex.h"
#include "millrace/fs/file_system.h"
#include "millrace/options/pipeline_options.h"
#include "millrace/stage/batch.h"

namespace millrace::engine {

/// Lists the files that each bounded source has found, so that a job is not resumed over input that has changed. Every
/// reader, the library's or a user's, is given its files as a collection of `FileInfo`, so those collections are
/// watched and no reader need take part. A list belongs to the impulse that its source starts from. Thread-safe.
class InputFiles {
 public:
  /// It is part of the checkpoint format.
  struct File {
    std::int64_t size = 0;
    std::string version{};
    bool is_read = false;  ///< Otherwise it has only been matched, and may be filtered out.
  };

  /// By path, with secrets blanked out.
  using List = std::map<std::string, File>;

  InputFiles(const graph::Graph& graph, const Plan& plan, const PipelineOptions& options);

  /// Before the job starts: takes up a checkpoint's list, or an empty one for a source that has yet to start. A source
  /// that is given none keeps none, since it could not be complete.
  void start_list(StageId impulse, List files);

  /// For a source whose checkpoint has no list, as one of version 1 has not: takes the files that its pattern matches
  /// now for those that it found, so that at least later changes are noticed.
  void start_list_from_pattern(StageId impulse);

  bool watches(graph::CollectionId collection) const { return watched_[collection].has_value(); }
  void note(graph::CollectionId collection, stage::Batch& files);

  /// The encoded list, which is written only if it has changed.
  std::optional<Extent> snapshot(StageId impulse, SpillWriter& file);

  /// Says how the files now differ from a checkpoint's list of them; empty if they do not.
  std::optional<std::string> find_change(StageId impulse, const List& saved) const;

  /// The same for the files that a stage's restored restrictions are in, where no list covers them.
  std::optional<std::string> find_change(const PlannedStage& stage, stage::Batch& restrictions);

 private:
  struct Watched {
    std::set<StageId> impulses{};
    bool is_read = false;
  };

  struct Source {
    List files;
    std::optional<Extent> stored{};
  };

  /// By their blanked paths. Nothing, unless the source is a pattern.
  std::optional<std::map<std::string, FileInfo>> match_now(StageId impulse) const;

  const graph::Graph& graph_;
  const Plan& plan_;
  const PipelineOptions& options_;
  std::vector<std::optional<Watched>> watched_;  // By collection.
  std::set<std::string> checked_;                // Only while the job is being restored.

  detail::Mutex mutex_;
  std::map<StageId, Source> sources_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::engine
