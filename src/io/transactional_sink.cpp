#include "millrace/io/transactional_sink.h"

#include <fmt/format.h>

#include <map>
#include <random>
#include <set>

#include "io/series_writer.h"
#include "millrace/base/clock.h"

// Batches are numbered before a checkpoint holds them, so a repeat has the same numbers and bytes. The store keeps the
// last number in the transaction that holds the batch, and so can tell a repeat from a new one.
namespace millrace::detail {
namespace {

/// The key is the series' id. Being random, it needs no help to stay apart from that of another job, or of this job
/// once it has been drained or started afresh.
using BatchOfSeries = KV<std::string, NumberedBatch>;

/// A series' id ends with these digits. A second job, or a run that has gone back, thereby knows a series that it has
/// only inherited, and which the store has seen go further.
std::string tag_of_job(const CheckpointInfo& run) { return fmt::format("{:08x}", run.job_id >> 32U); }
std::string tag_of_run(const CheckpointInfo& run) {
  return fmt::format("{:04x}{}", (run.run - run.generation) & 0xffffU, tag_of_job(run));
}

struct NumberBatches {
  struct Series {
    std::string id;
    std::int64_t last = 0;
  };

  struct State {
    ValueState<Series> series{"series"};
  };

  static void process(ShardBatch&& batch, State& state, const CheckpointInfo& run, Output<BatchOfSeries>& out) {
    Series& series = state.series.edit();
    if (const std::string tag = tag_of_run(run); !series.id.ends_with(tag)) {
      std::random_device random;
      series = {fmt::format("{:08x}{:08x}{:04x}{}", random(), random(), random() & 0xffffU, tag)};
    }
    // Numbers follow the clock, so that a job which resumes from an old copy of its checkpoints makes none that is
    // taken.
    const Timestamp now = wall_time();
    const std::int64_t previous = series.last;
    series.last = std::max(previous + 1, std::chrono::microseconds(now.time_since_epoch()).count());
    out.emit({series.id, {series.last, previous, now, std::move(batch.value)}});
  }
};

/// The writers of one sink in one process.
class SeriesWriters {
 public:
  SeriesWriters(OpenWriter open, ByteSize largest_transaction)
      : open_(std::move(open)), largest_transaction_(largest_transaction) {}

  SeriesWriter& of(const BatchSeries& series) {
    const Lock lock(mutex_);
    return writers_.try_emplace(series.id, open_, series, largest_transaction_).first->second;
  }

  void close() {
    const Lock lock(mutex_);
    writers_.clear();
  }

 private:
  const OpenWriter open_;
  const ByteSize largest_transaction_;
  Mutex mutex_;
  std::map<std::string, SeriesWriter> writers_ MILLRACE_GUARDED_BY(mutex_);
};

class CommitBatches {
 public:
  static constexpr bool kCompletesOutput = true;
  static constexpr bool kPlacesItsErrors = true;

  struct State {
    /// Bundles end before a checkpoint, so in a checkpoint this is also the last batch that was committed.
    ValueState<std::int64_t> last{"last"};

    /// Batches that have overtaken an earlier one, as they may on another runner, by the numbers before them.
    OrderedMapState<std::int64_t, NumberedBatch> early{"early"};
  };

  explicit CommitBatches(std::shared_ptr<SeriesWriters> writers) : writers_(std::move(writers)) {}

  void process(BatchOfSeries&& input, State& state, AbortHandlers& job, const CheckpointInfo& run) {
    auto& [id, batch] = input;
    // The job from whose state this one started has written it.
    if (!id.ends_with(tag_of_job(run))) return;
    SeriesWriter& writer = writers_->of({id, state.last.read().value_or(0), batch.made_at});
    used_.insert(&writer);
    const std::int64_t previous = batch.previous;
    if (previous > writer.last_taken(job)) return state.early.put(previous, std::move(batch));

    writer.write(std::move(batch), job);
    while (auto next = state.early.first()) {
      if (next->first > writer.last_taken(job)) break;
      state.early.erase(next->first);
      writer.write(std::move(next->second), job);
    }
    state.last.write(writer.last_taken(job));
  }

  void finish_bundle(AbortHandlers& job) {
    for (SeriesWriter* writer : std::exchange(used_, {})) writer->commit(job);
  }

 private:
  std::shared_ptr<SeriesWriters> writers_;
  std::set<SeriesWriter*> used_;
};

}  // namespace

PDone commit_batches(const PCollection<ShardBatch>& batches, OpenWriter open, const TransactionOptions& options) {
  constexpr std::size_t kMostShards = 1024;
  if (options.shards == 0 || options.shards > kMostShards) {
    builder_of(batches).refuse(
        fmt::format("the number of shards must be from 1 to {}, not {}", kMostShards, options.shards));
  }
  const auto writers = std::make_shared<SeriesWriters>(std::move(open), options.largest_transaction);
  builder_of(batches).on_end([writers] { writers->close(); });
  return batches | named("Number", ParDo(NumberBatches{})) |
         named("Commit", CommitPrepared(ParDo(CommitBatches(writers))));
}

}  // namespace millrace::detail
