#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "io/earlier_output.h"
#include "io/input_guard.h"
#include "io/publish.h"
#include "millrace/fs/contents.h"
#include "millrace/base/log.h"
#include "millrace/fs/compression.h"
#include "millrace/transforms/sources.h"
#include "millrace/transforms/views.h"
#include "millrace/transforms/window.h"

namespace millrace::detail {
namespace {

/// The temporary files, by the paths that they will have.
using Manifest = std::map<std::string, std::string>;

/// What the job writes in one folder.
struct OutputFolder {
  ShardTemplate names;
  std::set<std::string> paths{};
};

std::vector<OutputFolder> folders_of(const Manifest& manifest, const ShardTemplate& names) {
  std::map<std::string, std::set<std::string>> paths;
  if (!names.has_folders) paths.try_emplace(folder_of(names.sink.prefix));
  for (const auto& [path, temporary] : manifest) paths[folder_of(path)].insert(path);
  std::vector<OutputFolder> folders;
  folders.reserve(paths.size());
  for (auto& [folder, within] : paths) folders.push_back({names.beside(folder), std::move(within)});
  return folders;
}

/// Two jobs with the same sources are runs of one job, and have the same tag in a ledger.
std::string tag_of_job(const graph::Graph& graph) {
  std::set<std::uint64_t> sources;
  for (const graph::Step& step : graph.steps) sources.insert(hash_value(step.source));
  return fmt::format("{:016x}", hash_value(std::vector(sources.begin(), sources.end())));
}

/// A file that was written before the sink's prefix or suffix changed can still be used if it has no name yet, and
/// is as the sink would write it now.
void require_usable(const WrittenShard& shard, const ShardTemplate& names, const CheckpointInfo& run) {
  if (is_temporary_of(shard.temporary, names, run)) return;
  if (shard.path.empty() && file_system_for(shard.temporary) == file_system_for(names.sink.prefix) &&
      open_contents({.path = shard.temporary}).compression == compression_of(names.sink.suffix))
    return;
  throw std::runtime_error(
      "the sink's prefix or suffix has changed since part of its output was written. Remove the checkpoint folder, "
      "and run the job again from the start");
}

/// Does all that can still fail for want of space, a name or the right to it, while the earlier output is untouched.
struct CompleteShards {
  static constexpr bool kPlacesItsErrors = true;

  Manifest operator()(const Bytes&, const std::vector<WrittenShard>& written, AbortHandlers& on_abort,
                      const CheckpointInfo& run, MemoryBudget budget) const {
    const std::size_t shards = names.sink.shards.value_or(std::max<std::size_t>(written.size(), 1));
    Manifest manifest;
    for (const WrittenShard& shard : written) {
      require_usable(shard, names, run);
      manifest.emplace(shard.path.empty() ? names.path(names.sink.prefix, manifest.size(), shards) : shard.path,
                       shard.temporary);
    }
    std::set<std::string> replaced;
    for (const OutputFolder& folder : folders_of(manifest, names)) {
      replaced.merge(find_earlier_output(folder.names, folder.paths, *job).replaced);
      for (std::size_t shard = 0; shard < shards && !names.is_windowed; ++shard) {
        std::string& temporary = manifest[folder.names.path(folder.names.sink.prefix, shard, shards)];
        if (!temporary.empty()) continue;
        ShardWriter empty(names);
        empty.start_file({on_abort, run, budget});
        temporary = empty.finish().front();
      }
    }
    guard.check(replaced);
    for (const auto& [path, temporary] : manifest) {
      const std::optional<FileInfo> taken = file_system_for(path)->stat(path);
      if (taken && taken->kind != FileInfo::Kind::kFile) {
        throw std::runtime_error(fmt::format("cannot write {}: something that is not a file has that name", path));
      }
    }
    return manifest;
  }

  ShardTemplate names;
  std::shared_ptr<const std::string> job;
  InputGuard guard;
};

/// Safe to repeat. Stale files go last, so that a crash leaves too much rather than too little.
struct PublishShards {
  static constexpr bool kPlacesItsErrors = true;

  std::set<std::string> operator()(const Manifest& manifest, const CheckpointInfo& run) const {
    require_same_sink(manifest, run);
    std::set<std::string> published;
    for (const OutputFolder& folder : folders_of(manifest, names)) {
      publish(folder, manifest, run);
      published.insert(folder.paths.begin(), folder.paths.end());
    }
    return published;
  }

  /// The sink may have been changed while the manifest waited in a checkpoint.
  void require_same_sink(const Manifest& manifest, const CheckpointInfo& run) const {
    for (const auto& [path, temporary] : manifest) {
      if (names.matches(path) || is_temporary_of(temporary, names, run)) continue;
      throw std::runtime_error(
          fmt::format("the job was about to publish {}, but the sink's prefix or suffix has changed. Change it back, "
                      "or remove the checkpoint folder to run the job again from the start",
                      path));
    }
  }

  void publish(const OutputFolder& folder, const Manifest& manifest, const CheckpointInfo& run) const {
    const EarlierOutput earlier = find_earlier_output(folder.names, folder.paths, *job);
    if (earlier.has_unknown_files) {
      log(LogLevel::kWarning, fmt::format("keeping the files of other windows at {}, which may be a stream's; if they "
                                          "are an earlier run's, remove them",
                                          folder.names.sink.prefix));
    }
    Ledger::Entries after = earlier.kept;
    for (const std::string& path : folder.paths) {
      if (folder.names.matches(path)) after.emplace(path, *job);
    }
    // The ledger lists a file from before it appears until after it has gone, so that a repeat knows it.
    Ledger::Entries meanwhile = after;
    for (const std::string& path : earlier.replaced) meanwhile.emplace(path, *job);
    const Ledger ledger(folder.names);
    if (names.is_windowed && !meanwhile.empty()) ledger.write(meanwhile, temporary_path(names, run));

    const std::shared_ptr<FileSystem> file_system = file_system_for(names.sink.prefix);
    for (const std::string& path : folder.paths) file_system->publish(manifest.at(path), path);
    for (const std::string& path : earlier.replaced) {
      if (!folder.paths.contains(path)) file_system->remove(path);
    }
    if (names.is_windowed && after != meanwhile) ledger.write(after, temporary_path(names, run));
  }

  ShardTemplate names;
  std::shared_ptr<const std::string> job;
};

}  // namespace

PCollection<std::string> publish_batch(const PCollection<WrittenShard>& written, const ShardTemplate& names) {
  graph::Builder& builder = builder_of(written);
  const auto job = std::make_shared<std::string>();
  builder.before_run([job](const graph::Graph& graph, const graph::RunSettings&) { *job = tag_of_job(graph); });
  const CompleteShards complete{names, job, InputGuard(builder, names)};
  const auto all_written = written | WindowInto(GlobalWindows()).triggering(Never()).discarding() | AsList();
  return written.pipeline() | Impulse() | named("Complete", Map(complete).with_side_inputs(all_written)) |
         named("Publish", FlatMap(PublishShards{names, job}).with_stable_input());
}

}  // namespace millrace::detail
