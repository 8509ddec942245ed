#include "io/shard_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <stdexcept>

#include "millrace/fs/compression.h"
#include "millrace/transforms/sources.h"
#include "millrace/transforms/views.h"

namespace millrace::detail {
namespace {

/// The temporary files, by shard.
using Manifest = std::vector<std::string>;

/// Does all that can still fail for want of space or a name, while the earlier output is untouched.
struct CompleteShards {
  Manifest operator()(const Bytes&, const std::vector<WrittenShard>& written, AbortHandlers& on_abort) const {
    Manifest manifest(count.value_or(std::max<std::size_t>(written.size(), 1)));
    for (std::size_t i = 0; i < written.size(); ++i) {
      manifest.at(count ? static_cast<std::size_t>(written[i].key) : i) = written[i].value;
    }
    const std::shared_ptr<FileSystem> file_system = file_system_for(names.prefix);
    for (std::size_t shard = 0; shard < manifest.size(); ++shard) {
      if (manifest[shard].empty()) manifest[shard] = PendingShard(names, on_abort).close();
      const std::optional<FileInfo> taken = file_system->stat(names.path(shard, manifest.size()));
      if (taken && taken->kind != FileInfo::Kind::kFile) {
        throw std::runtime_error(
            fmt::format("cannot write {}: something that is not a file has that name", taken->path));
      }
    }
    return manifest;
  }

  ShardTemplate names;
  std::optional<std::size_t> count;
};

/// Safe to repeat. Stale files go last, so that a crash leaves too much rather than too little.
struct PublishShards {
  std::set<std::string> operator()(const Manifest& manifest) const {
    const std::shared_ptr<FileSystem> file_system = file_system_for(names.prefix);
    std::set<std::string> published;
    for (std::size_t shard = 0; shard < manifest.size(); ++shard) {
      file_system->publish(manifest[shard], *published.insert(names.path(shard, manifest.size())).first);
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

std::string ShardTemplate::path(std::size_t shard, std::size_t count) const {
  return fmt::format("{}-{:05}-of-{:05}{}", prefix, shard, count, suffix);
}

bool ShardTemplate::matches(std::string_view candidate) const {
  constexpr std::string_view kOf = "-of-";
  const std::size_t of = candidate.find(kOf, prefix.size());
  if (of == std::string_view::npos || of == prefix.size() || candidate.size() < of + kOf.size() + suffix.size())
    return false;
  std::size_t shard = 0;
  std::size_t count = 0;
  std::from_chars(candidate.data() + prefix.size() + 1, candidate.data() + of, shard);
  std::from_chars(candidate.data() + of + kOf.size(), candidate.data() + candidate.size() - suffix.size(), count);
  return shard < count && candidate == path(shard, count);
}

PendingShard::PendingShard(const ShardTemplate& names, const AbortHandlers& on_abort)
    : path_(temporary_path_beside(names.prefix)) {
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
  const auto all_written = written | AsList();
  return written.pipeline() | Impulse() |
         named("Complete", Map(CompleteShards{names, count}).with_side_inputs(all_written)) |
         named("Publish", FlatMap(PublishShards{names}).with_stable_input());
}

}  // namespace millrace::detail
