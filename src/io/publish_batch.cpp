#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <stdexcept>

#include "fs/concurrent_calls.h"
#include "io/earlier_output.h"
#include "io/input_guard.h"
#include "io/publish.h"
#include "millrace/base/log.h"
#include "millrace/fs/compression.h"
#include "millrace/fs/contents.h"
#include "millrace/io/transactional_sink.h"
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
  EarlierOutput earlier{};
};

/// Looks into each of them.
std::vector<OutputFolder> folders_of(const Manifest& manifest, const ShardTemplate& names, const std::string& job) {
  std::map<std::string, std::set<std::string>> paths;
  if (!names.has_folders) paths.try_emplace(folder_of(names.sink.prefix));
  for (const auto& [path, temporary] : manifest) paths[folder_of(path)].insert(path);
  std::vector<OutputFolder> folders;
  folders.reserve(paths.size());
  for (auto& [folder, within] : paths) folders.push_back({names.beside(folder), std::move(within)});
  for_each_at_once(file_system_for(names.sink.prefix)->calls_at_once(), folders, [&job](OutputFolder& folder) {
    folder.earlier = find_earlier_output(folder.names, folder.paths, job);
  });
  return folders;
}

/// Two jobs with the same sources are runs of one job, and have the same tag in a ledger. Ledgers store the tag,
/// so the way that it is computed must not change.
std::string tag_of_job(const graph::Graph& graph) {
  std::set<std::uint64_t> sources;
  for (const graph::Step& step : graph.steps)
    sources.insert(hash_value(step.is<graph::Impulse>() ? step.as<graph::Impulse>().source : SourceIdentity{}));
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

/// `not_files` is what listings found. They tell nothing of a name in an earlier form, nor whether a name or a path is
/// too long, for which `stat` throws.
void require_free_names(const Manifest& manifest, const ShardTemplate& names, const std::set<std::string>& not_files) {
  if (manifest.empty()) return;
  const auto path_size = [](const Manifest::value_type& file) { return file.first.size(); };
  const auto name_size = [](const Manifest::value_type& file) {
    return file.first.size() - folder_of(file.first).size();
  };
  const std::set<std::string> longest{std::ranges::max_element(manifest, {}, path_size)->first,
                                      std::ranges::max_element(manifest, {}, name_size)->first};
  for (const auto& [path, temporary] : manifest) {
    bool is_taken = not_files.contains(path);
    if (!is_taken && (longest.contains(path) || !names.beside(path).matches(path)))
      is_taken = file_system_for(path)->stat(path).value_or(FileInfo()).kind != FileInfo::Kind::kFile;
    if (is_taken)
      throw std::runtime_error(fmt::format("cannot write {}: something that is not a file has that name", path));
  }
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
    std::set<std::string> not_files;
    const Uploads uploads = make_uploads(names);
    for (OutputFolder& folder : folders_of(manifest, names, *job)) {
      replaced.merge(folder.earlier.replaced);
      not_files.merge(folder.earlier.others);
      for (std::size_t shard = 0; shard < shards && !names.is_windowed; ++shard) {
        std::string& temporary = manifest[folder.names.path(folder.names.sink.prefix, shard, shards)];
        if (!temporary.empty()) continue;
        ShardWriter empty(names);
        empty.start_file({on_abort, run, budget, uploads});
        temporary = empty.finish().front();
      }
    }
    uploads->wait();
    guard.check(replaced);
    require_free_names(manifest, names, not_files);
    return manifest;
  }

  ShardTemplate names;
  std::shared_ptr<const std::string> job;
  InputGuard guard;
};

/// Safe to repeat. Stale files go last, so that a crash leaves too much rather than too little.
struct PublishShards {
  static constexpr bool kPlacesItsErrors = true;
  static constexpr bool kCompletesOutput = true;

  std::set<std::string> operator()(const Manifest& manifest, const CheckpointInfo& run) const {
    require_same_sink(manifest, run);
    const std::shared_ptr<FileSystem> file_system = file_system_for(names.sink.prefix);
    const std::size_t at_once = file_system->calls_at_once();
    const std::vector<OutputFolder> folders = folders_of(manifest, names, *job);
    std::set<std::string> published;
    std::set<std::string> stale;
    for (const OutputFolder& folder : folders) {
      warn_of_unknown_files(folder);
      published.insert(folder.paths.begin(), folder.paths.end());
      std::ranges::set_difference(folder.earlier.replaced, folder.paths, std::inserter(stale, stale.end()));
    }
    // The ledger lists a file from before it appears until after it has gone, so that a repeat knows it.
    const std::span<const OutputFolder> with_ledgers(folders.data(), names.is_windowed ? folders.size() : 0);
    for_each_at_once(at_once, with_ledgers, [&](const OutputFolder& folder) {
      const Ledger::Entries meanwhile = entries_meanwhile(folder);
      if (!meanwhile.empty()) Ledger(folder.names).write(meanwhile, temporary_path(names, run));
    });
    std::vector<Publication> files;
    files.reserve(manifest.size());
    for (const auto& [path, temporary] : manifest) files.push_back({temporary, path});
    file_system->publish_all(files);
    for_each_at_once(at_once, stale, [&](const std::string& path) { file_system->remove(path); });
    for_each_at_once(at_once, with_ledgers, [&](const OutputFolder& folder) {
      const Ledger::Entries after = entries_after(folder);
      if (after != entries_meanwhile(folder)) Ledger(folder.names).write(after, temporary_path(names, run));
    });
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

  static void warn_of_unknown_files(const OutputFolder& folder) {
    if (!folder.earlier.has_unknown_files) return;
    log(LogLevel::kWarning, fmt::format("keeping the files of other windows at {}, which may be a stream's; if they "
                                        "are an earlier run's, remove them",
                                        folder.names.sink.prefix));
  }

  Ledger::Entries entries_after(const OutputFolder& folder) const {
    Ledger::Entries entries = folder.earlier.kept;
    for (const std::string& path : folder.paths) {
      if (folder.names.matches(path)) entries.emplace(path, *job);
    }
    return entries;
  }

  Ledger::Entries entries_meanwhile(const OutputFolder& folder) const {
    Ledger::Entries entries = entries_after(folder);
    for (const std::string& path : folder.earlier.replaced) entries.emplace(path, *job);
    return entries;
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
         named("Publish", CommitPrepared(FlatMap(PublishShards{names, job}), std::bind_front(remove_orphans, names)));
}

}  // namespace millrace::detail
