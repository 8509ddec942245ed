#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/fs/file_system.h"
#include "millrace/sdk/output.h"

namespace millrace::detail {

/// The names of one sink's files, and how each starts.
struct ShardTemplate {
  std::string prefix{};
  std::string suffix{};
  std::string header{};  ///< With its line ending.

  std::string path(std::size_t shard, std::size_t count) const;

  /// Whether some shard of some count has this path.
  bool matches(std::string_view path) const;
};

/// A shard being written under a temporary name. It is removed if the job does not succeed.
class PendingShard {
 public:
  PendingShard(const ShardTemplate& names, const AbortHandlers& on_abort);

  void append(std::string_view bytes) { file_->append(bytes); }

  /// Returns the temporary path.
  std::string close();

 private:
  std::string path_;
  std::unique_ptr<WritableFile> file_;
};

/// A temporary file, and its shard number if the count is fixed.
using WrittenShard = KV<std::int64_t, std::string>;

/// Publishes the written shards, with empty ones in place of any that are missing, and removes the template's other
/// files. Returns the published paths.
PCollection<std::string> publish_shards(const PCollection<WrittenShard>& written, const ShardTemplate& names,
                                        std::optional<std::size_t> count);

}  // namespace millrace::detail
