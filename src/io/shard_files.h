#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/shard_template.h"
#include "millrace/fs/file_system.h"
#include "millrace/sdk/output.h"

namespace millrace::detail {

/// A shard being written under a temporary name. It is removed if the job ends badly before a checkpoint
/// refers to it: at once or, after a crash, by the next run.
class PendingShard {
 public:
  PendingShard(const ShardTemplate& names, const AbortHandlers& on_abort, const CheckpointInfo& run);

  void append(std::string_view bytes) { file_->append(bytes); }

  /// Returns the temporary path.
  std::string close();

 private:
  std::string path_;
  std::unique_ptr<WritableFile> file_;
};

struct WrittenShard {
  std::string temporary;
  std::string path;  ///< Empty if any shard number will do.
};

/// Publishes the written shards, and returns their paths. Of a bounded collection it publishes all at once, with
/// empty ones in place of any that are missing from `count`, and removes the template's other files.
PCollection<std::string> publish_shards(const PCollection<WrittenShard>& written, const ShardTemplate& names,
                                        std::optional<std::size_t> count);

}  // namespace millrace::detail
