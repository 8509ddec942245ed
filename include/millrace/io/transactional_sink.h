#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/base/byte_size.h"
#include "millrace/base/bytes.h"
#include "millrace/transforms/par_do.h"
#include "millrace/transforms/window.h"

// Sinks that write each record exactly once. Both kinds make their work visible only after a checkpoint holds it, and
// in a way that is safe to repeat.
namespace millrace {

/// The second phase of a sink whose store can keep work that is prepared but not yet visible, as a temporary file is.
/// Its input names that work, and `commit` is a `ParDo`, `Map` or `FlatMap` that makes it visible. After a crash it may
/// be given an element again. `abort_unsaved` runs as the job resumes, and discards what was prepared after the
/// checkpoint `resumed`.
template <class Commit>
auto CommitPrepared(Commit commit, std::function<void(const CheckpointInfo&)> abort_unsaved = {},
                    SourceLine line = SourceLine::current()) {
  return detail::Composite(
      "CommitPrepared", line,
      [commit = std::move(commit), abort_unsaved = std::move(abort_unsaved)]<class In>(const PCollection<In>& input) {
        if (abort_unsaved) builder_of(input).on_resume(abort_unsaved);
        return commit.with_stable_input().expand(input);
      });
}

/// One shard's series of batches, whose numbers are positive and rise, with gaps.
struct BatchSeries {
  std::string id;                    ///< 32 hexadecimal digits that no other series has.
  std::int64_t known_committed = 0;  ///< The job has seen the batches up to this one committed.
  Timestamp oldest_pending{};        ///< When the next batch was made, by the clock. It was not written before then.
};

/// One shard's connection to a store that has transactions. One thread at a time calls it. Destroying it abandons an
/// open transaction. If it throws `ServiceUnavailable`, the job waits and opens another. Anything else ends the job.
class TransactionWriter {
 public:
  virtual ~TransactionWriter() = default;

  /// It is called first. Returns the number that the store has for the series, or 0. From then on, no transaction of an
  /// earlier writer of the series may commit.
  virtual std::int64_t recover() = 0;

  /// Adds a batch to the open transaction, or begins one.
  virtual void write(std::string_view batch) = 0;

  /// Stores `last_batch` as the series' number in the open transaction, and commits that.
  virtual void commit(std::int64_t last_batch) = 0;
};

/// The settings of `WriteInTransactions`.
struct TransactionOptions {
  std::size_t shards = 4;                  ///< This many transactions can be open at once.
  ByteSize largest_transaction = MiB(16);  ///< A shard keeps its open transaction's batches, to write them again.
};

namespace detail {

using ShardBatch = KV<std::int64_t, Bytes>;
using OpenWriter = std::function<std::unique_ptr<TransactionWriter>(const BatchSeries&)>;

/// Numbers each shard's batches, and commits them in order once a checkpoint holds them.
PDone commit_batches(const PCollection<ShardBatch>& batches, OpenWriter open, const TransactionOptions& options);

/// Nothing is kept past the end of an input batch, since a key's next record may pass through another worker.
template <class Sink, class In>
class PackRecords {
 public:
  PackRecords(Sink sink, std::size_t shards) : sink_(std::move(sink)), batches_(shards) {}

  /// Taking the pane says that the records of every pane are wanted, even if they repeat an earlier one's.
  void process(const In& record, const Pane&, Output<ShardBatch>& out) {
    constexpr std::size_t kLargestBatch = MiB(1).bytes;
    out_ = &out;
    std::size_t shard = next_shard_;
    if constexpr (requires { sink_.hash_key(record); }) {
      if (const std::optional<std::uint64_t> hash = sink_.hash_key(record)) shard = *hash % batches_.size();
    }
    sink_.encode(record, batches_[shard]);
    if (batches_[shard].size() >= kLargestBatch) emit(shard);
  }

  void finish_batch() {
    for (std::size_t shard = 0; shard < batches_.size(); ++shard) emit(shard);
    next_shard_ = (next_shard_ + 1) % batches_.size();
  }

 private:
  void emit(std::size_t shard) {
    if (batches_[shard].empty()) return;
    const std::size_t size = batches_[shard].size();
    out_->emit({static_cast<std::int64_t>(shard), Bytes(std::exchange(batches_[shard], {}))});
    batches_[shard].reserve(size);
  }

  Sink sink_;
  std::vector<std::string> batches_;
  std::size_t next_shard_ = 0;
  const Output<ShardBatch>* out_ = nullptr;
};

}  // namespace detail

/// Writes each element exactly once to a store that has ordinary transactions. Each worker has a copy of `sink`, with
///
///     void encode(const In&, std::string& batch);                         // Appends the element.
///     std::unique_ptr<TransactionWriter> open(const BatchSeries&) const;  // Any thread may call it.
///     std::optional<std::uint64_t> hash_key(const In&);                   // If given, keeps each key's order.
///
/// Batches wait in checkpoints, so a later version of the sink must still understand them.
template <class Sink>
auto WriteInTransactions(Sink sink, TransactionOptions options = {}, SourceLine line = SourceLine::current()) {
  return detail::Composite("WriteInTransactions", line,
                           [sink = std::move(sink), options]<class In>(const PCollection<In>& records) {
                             const auto global = WindowInto(GlobalWindows()).triggering(DefaultTrigger()).discarding();
                             const detail::PackRecords<Sink, In> pack(sink, std::max<std::size_t>(options.shards, 1));
                             return detail::commit_batches(
                                 records | named("Pack", ParDo(pack)) | global,
                                 [sink](const BatchSeries& series) { return sink.open(series); }, options);
                           });
}

}  // namespace millrace
