#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fs/concurrent_calls.h"
#include "io/shard_template.h"
#include "millrace/fs/file_system.h"
#include "millrace/sdk/output.h"

namespace millrace::detail {

/// The closing of a step's files, which waits for a disk or, in an object store, uploads a small one. It goes on while
/// the step writes others, so the step must `wait` before it tells anyone of a file.
using Uploads = std::shared_ptr<ConcurrentCalls>;

Uploads make_uploads(const ShardTemplate& names);

/// Writes records to files under temporary names. They are removed if the job ends badly before a checkpoint refers to
/// them: at once or, after a crash, by the next run.
class ShardWriter {
 public:
  struct Call {
    const AbortHandlers& on_abort;
    const CheckpointInfo& run;
    MemoryBudget budget;
    const Uploads& uploads;
  };

  explicit ShardWriter(ShardTemplate names) : names_(std::move(names)), format_(names_.sink) {}

  /// The files get the compression, header and format of another sink.
  ShardWriter(ShardTemplate names, FileSink format) : names_(std::move(names)), format_(std::move(format)) {}

  void add(std::string_view record, const Call& call) {
    const std::optional<ByteSize>& limit = names_.sink.max_file_size;
    if (!file_ || (limit && !file_->has_room_for(record.size(), limit->bytes))) start_file(call);
    file_->add(record);
  }

  void start_file(const Call& call);

  /// Returns the temporary paths since the last call. The files are whole once the uploads have ended.
  std::vector<std::string> finish();

 private:
  ShardTemplate names_;
  FileSink format_;
  std::vector<std::string> paths_;
  std::unique_ptr<RecordFile> file_;
};

struct WrittenShard {
  std::string temporary;
  std::string path;  ///< It is empty if any shard number will do.
};

/// A new path for one of the sink's temporary files.
std::string temporary_path(const ShardTemplate& names, const CheckpointInfo& run);

/// Whether this job made the temporary file while the sink had the prefix and suffix that it has now.
bool is_temporary_of(const std::string& path, const ShardTemplate& names, const CheckpointInfo& run);

/// Removes what an earlier run wrote after the checkpoint that this one resumed from.
void remove_orphans(const ShardTemplate& names, const CheckpointInfo& run);

}  // namespace millrace::detail
