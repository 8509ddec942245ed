#include <fmt/format.h>

#include <functional>
#include <stdexcept>

#include "fs/same_files.h"
#include "io/ledger.h"
#include "io/overlapped_output.h"
#include "io/publish.h"
#include "millrace/base/log.h"
#include "millrace/io/transactional_sink.h"

namespace millrace::detail {
namespace {

/// Safe to repeat, even once a reader has taken the published file away.
struct PublishShard {
  std::string operator()(const WrittenShard& shard, bool may_be_repeat) const {
    const std::shared_ptr<FileSystem> file_system = file_system_for(shard.path);
    if (!file_system->stat(shard.temporary)) {
      if (!file_system->stat(shard.path))
        log(LogLevel::kWarning, fmt::format("{} is taken to have been published and then removed", shard.path));
      return shard.path;
    }
    Ledger(names.beside(shard.path)).create_if_absent();
    try {
      return publish(*file_system, shard, may_be_repeat);
    } catch (const std::runtime_error&) {
      // A process that this one took over from may have been at the same file.
      if (file_system->stat(shard.temporary) || !file_system->stat(shard.path)) throw;
      return shard.path;
    }
  }

  /// The path was free when it was chosen. If it is taken now, that is by another job, or by a copy of this very file
  /// that a crash kept from being finished. Only a job with checkpoints comes back after a crash.
  static std::string publish(FileSystem& file_system, const WrittenShard& shard, bool may_be_repeat) {
    std::string path = shard.path;
    while (!file_system.publish_if_absent(shard.temporary, path)) {
      if (may_be_repeat && have_same_contents(shard.temporary, path)) {
        file_system.remove(shard.temporary);
        break;
      }
      path = in_next_run(path);
    }
    return path;
  }

  ShardTemplate names;
};

class PublishEachShard {
 public:
  static constexpr bool kCompletesOutput = true;

  explicit PublishEachShard(const ShardTemplate& names)
      : publish_{names}, paths_(file_system_for(names.sink.prefix)->calls_at_once()) {}

  void process(const WrittenShard& shard, Timestamp time, const Window& window, const Pane& pane,
               const CheckpointInfo& run, Output<std::string>& out) {
    paths_.add(std::bind_front(publish_, shard, run.job_id != 0), {time, window, pane}, out);
  }

  void finish_bundle(Output<std::string>& out) { paths_.finish_bundle(out); }

 private:
  PublishShard publish_;
  OverlappedOutput<std::string> paths_;
};

}  // namespace

std::string first_free_path(const ShardTemplate& names, std::string path) {
  // A name in the ledger is taken even if its file has gone, since a batch job would remove what it found there.
  const Ledger::Entries listed = Ledger(names).read().value_or(Ledger::Entries());
  const std::shared_ptr<FileSystem> file_system = file_system_for(path);
  while (listed.contains(path) || file_system->stat(path)) path = in_next_run(path);
  return path;
}

PCollection<std::string> publish_stream(const PCollection<WrittenShard>& written, const ShardTemplate& names) {
  return written | named("Publish", CommitPrepared(ParDo([names] { return PublishEachShard(names); }),
                                                   std::bind_front(remove_orphans, names)));
}

}  // namespace millrace::detail
