#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "millrace/base/mutex.h"
#include "millrace/base/retry.h"
#include "millrace/io/transactional_sink.h"

namespace millrace::detail {

/// A batch with its place in its series. Checkpoints store it.
struct NumberedBatch {
  std::int64_t number = 0;
  std::int64_t previous = 0;  ///< The number of the batch before it, or 0.
  Timestamp made_at{};
  Bytes records{};
};

/// Writes one series to the store, through any number of failures of that. The workers of a process share it, since
/// the series may pass from one to another while a transaction is open. Each call waits until it has succeeded.
class SeriesWriter {
 public:
  SeriesWriter(OpenWriter open, BatchSeries series, ByteSize largest_transaction)
      : open_(std::move(open)), largest_bytes_(largest_transaction.bytes), series_(std::move(series)) {}

  /// Returns the number of the last batch that is committed or in the open transaction.
  std::int64_t last_taken(const AbortHandlers& job);

  /// No batch before it may be missing. One that has been taken before is skipped.
  void write(NumberedBatch batch, const AbortHandlers& job);

  void commit(const AbortHandlers& job);

 private:
  enum class Goal : std::uint8_t { kConnected, kWritten, kCommitted };

  void reach(Goal goal, const AbortHandlers& job) MILLRACE_REQUIRES(mutex_);
  void try_to_reach(Goal goal) MILLRACE_REQUIRES(mutex_);
  void connect() MILLRACE_REQUIRES(mutex_);
  void note_committed(std::int64_t number) MILLRACE_REQUIRES(mutex_);
  std::int64_t last_number() const MILLRACE_REQUIRES(mutex_);

  const OpenWriter open_;
  const std::size_t largest_bytes_;
  RetryWarnings warnings_;

  Mutex mutex_;
  BatchSeries series_ MILLRACE_GUARDED_BY(mutex_);
  std::unique_ptr<TransactionWriter> writer_ MILLRACE_GUARDED_BY(mutex_);
  std::deque<NumberedBatch> uncommitted_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t uncommitted_bytes_ MILLRACE_GUARDED_BY(mutex_) = 0;
  std::size_t written_ MILLRACE_GUARDED_BY(mutex_) = 0;  // How many of those the present writer has been given.
};

}  // namespace millrace::detail
