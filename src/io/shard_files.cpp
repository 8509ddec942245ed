#include "io/shard_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <stdexcept>

#include "millrace/base/log.h"
#include "millrace/fs/compression.h"
#include "millrace/transforms/sources.h"
#include "millrace/transforms/views.h"
#include "millrace/transforms/window.h"

namespace millrace::detail {
namespace {

/// The temporary files, by the paths that they will have.
using Manifest = std::map<std::string, std::string>;

/// Marks a temporary file as one sink's, in one job.
std::string owner_label(const ShardTemplate& names, const CheckpointInfo& run) {
  return fmt::format("{:016x}-", hash_value(std::tuple(run.job_id, names.prefix, names.suffix)));
}

/// Removes what an earlier run wrote after the checkpoint that this one resumed from.
void remove_orphans(const ShardTemplate& names, const CheckpointInfo& run) {
  const std::shared_ptr<FileSystem> file_system = file_system_for(names.prefix);
  const std::string owner = owner_label(names, run);
  for (const std::string& name : file_system->list(folder_of(names.prefix))) {
    const std::string_view label = label_of_temporary(name).value_or("");
    if (!label.starts_with(owner)) continue;
    std::uint64_t checkpoint = 0;
    std::from_chars(label.data() + owner.size(), std::to_address(label.end()), checkpoint);
    if (checkpoint > run.resumed) file_system->remove(folder_of(names.prefix) + name);
  }
}

/// Does all that can still fail for want of space or a name, while the earlier output is untouched.
struct CompleteShards {
  Manifest operator()(const Bytes&, const std::vector<WrittenShard>& written, AbortHandlers& on_abort,
                      const CheckpointInfo& run) const {
    const std::size_t shards = count.value_or(std::max<std::size_t>(written.size(), 1));
    Manifest manifest;
    for (const WrittenShard& shard : written)
      manifest.emplace(shard.path.empty() ? names.path(manifest.size(), shards) : shard.path, shard.temporary);
    for (std::size_t shard = 0; shard < shards && !names.is_windowed; ++shard) {
      std::string& temporary = manifest[names.path(shard, shards)];
      if (temporary.empty()) temporary = PendingShard(names, on_abort, run).close();
    }
    for (const auto& [path, temporary] : manifest) {
      const std::optional<FileInfo> taken = file_system_for(path)->stat(path);
      if (taken && taken->kind != FileInfo::Kind::kFile) {
        throw std::runtime_error(fmt::format("cannot write {}: something that is not a file has that name", path));
      }
    }
    return manifest;
  }

  ShardTemplate names;
  std::optional<std::size_t> count;
};

/// Safe to repeat, even once a reader has taken the published file away.
std::string publish_one(const WrittenShard& shard) {
  const std::shared_ptr<FileSystem> file_system = file_system_for(shard.path);
  if (file_system->stat(shard.temporary)) {
    file_system->publish(shard.temporary, shard.path);
  } else if (!file_system->stat(shard.path)) {
    log(LogLevel::kWarning, fmt::format("{} is taken to have been published and then removed", shard.path));
  }
  return shard.path;
}

/// Safe to repeat. Stale files go last, so that a crash leaves too much rather than too little.
struct PublishShards {
  std::set<std::string> operator()(const Manifest& manifest) const {
    const std::shared_ptr<FileSystem> file_system = file_system_for(names.prefix);
    std::set<std::string> published;
    for (const auto& [path, temporary] : manifest) {
      file_system->publish(temporary, path);
      published.insert(path);
    }
    const std::string folder = folder_of(names.prefix);
    for (const std::string& name : file_system->list(folder)) {
      const std::string path = folder + name;
      if (!names.matches(path) || published.contains(path)) continue;
      const std::optional<FileInfo> stale = file_system->stat(path);
      if (stale && stale->kind == FileInfo::Kind::kFile) file_system->remove(path);
    }
    return published;
  }

  ShardTemplate names;
};

}  // namespace

PendingShard::PendingShard(const ShardTemplate& names, const AbortHandlers& on_abort, const CheckpointInfo& run)
    : path_(temporary_path_beside(names.prefix, fmt::format("{}{}-", owner_label(names, run), run.next))) {
  const std::shared_ptr<FileSystem> file_system = file_system_for(path_);
  on_abort.add([file_system, path = path_] { file_system->remove(path); });
  file_ = compressing(file_system->create(path_), compression_of(names.suffix));
  file_->append(names.header);
}

std::string PendingShard::close() {
  file_->close();
  return path_;
}

PCollection<std::string> publish_shards(const PCollection<WrittenShard>& written, const ShardTemplate& names,
                                        std::optional<std::size_t> count) {
  builder_of(written).on_resume([names](const CheckpointInfo& run) { remove_orphans(names, run); });
  if (written.is_unbounded()) return written | named("Publish", Map(publish_one).with_stable_input());
  const auto all_written = written | WindowInto(GlobalWindows()).triggering(Never()).discarding() | AsList();
  return written.pipeline() | Impulse() |
         named("Complete", Map(CompleteShards{names, count}).with_side_inputs(all_written)) |
         named("Publish", FlatMap(PublishShards{names}).with_stable_input());
}

}  // namespace millrace::detail
