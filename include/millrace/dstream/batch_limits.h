#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/base/mutex.h"
#include "millrace/dstream/batch_clock.h"
#include "millrace/options/pipeline_options.h"
#include "millrace/sdk/output.h"

// What bounds a micro-batch. A batch may be far larger than memory, since it waits on disk and outputs can read it from
// there. Reading is slowed only by the program's maximum rate, or where a function takes a batch as one vector.
namespace millrace::detail {

/// Measures what one function will be given as a vector for the batch that is being read. Thread-safe.
class BatchGauge {
 public:
  struct Size {
    std::size_t rows = 0;
    std::size_t bytes = 0;
  };

  /// `warning` is logged the first time that a batch is full.
  BatchGauge(BatchClock clock, Duration slide, std::size_t most_bytes, std::string warning);

  /// For a vector of the whole batch, of which this is a part.
  void add(Timestamp batch_end, Size part);

  /// For a vector for each key, of which this is one so far.
  void raise_to(Timestamp batch_end, Size vector);

  /// How many rows a source may read before it asks again. It is 0 once the present batch is full.
  std::size_t rows_for_turn();

 private:
  /// It also forgets the batches that have ended.
  Size& size_of(Timestamp batch_end) MILLRACE_REQUIRES(mutex_);

  BatchClock clock_;
  Duration slide_;
  std::size_t most_bytes_;
  Mutex mutex_;
  std::map<Timestamp, Size> batches_ MILLRACE_GUARDED_BY(mutex_);
  std::string warning_ MILLRACE_GUARDED_BY(mutex_);
};

/// Gives each record a slot of time, at the maximum rate, and lets it pass shortly before that. A slot is used only
/// within its own batch, so no batch has more records than the rate allows. Thread-safe.
class RateLimiter {
 public:
  struct Permit {
    std::size_t rows = 0;
    Timestamp now{};
    Duration wait{};  ///< If there are no rows, when to ask again.
  };

  explicit RateLimiter(BatchClock clock) : clock_(std::move(clock)) {}

  Permit take(std::size_t most, double per_second);

  /// Corrects what was taken to what was used, which may be more or less.
  void settle(std::size_t taken, std::size_t used);

 private:
  BatchClock clock_;
  Mutex mutex_;
  Timestamp base_ MILLRACE_GUARDED_BY(mutex_) = kMinTimestamp;  // The start of the batch that was last asked in.
  double slots_used_ MILLRACE_GUARDED_BY(mutex_) = 0;           // These are counted from `base_`.
};

/// The limits of one context. They are set up as the pipeline is built, and the rest is thread-safe.
class BatchLimits : public std::enable_shared_from_this<BatchLimits> {
 public:
  BatchLimits(BatchClock clock, const PipelineOptions& options);

  /// An output's batch that would take more memory than this stays on disk.
  std::size_t resident_bytes() const { return memory_limit_ / 4; }

  /// A batch travels to its outputs in parts of about this size.
  std::size_t part_bytes() const;

  void set_max_rate(double per_second) { max_rate_ = per_second; }
  void add_source(graph::CollectionId stream) { sources_.push_back(stream); }

  /// For the step being applied. `holder` names what takes the vector, and `advice` how to do without.
  std::shared_ptr<BatchGauge> add_gauge(const graph::Builder& builder, Duration slide, std::string_view holder,
                                        std::string_view advice);

  /// Once the graph is complete: throttles the steps that read the sources, if anything limits them.
  void throttle_sources(graph::Builder& builder, graph::CollectionId ticks);

  /// Returns the time of the batch clock, once one more record may join a stream. Throttling its source makes waits
  /// rare, but a source need not heed that, nor emit one element for each of the stream's.
  Timestamp admit(RateLimiter& limiter, const AbortHandlers& waiting) const;

 private:
  class Throttle;

  BatchClock clock_;
  std::size_t memory_limit_;
  bool is_embedded_;
  double max_rate_ = 0;  // It limits nothing unless it is positive.
  std::vector<graph::CollectionId> sources_;
  std::vector<std::shared_ptr<BatchGauge>> gauges_;
  std::atomic<bool> is_ending_ = false;  // A job that is stopping is not held up.
};

}  // namespace millrace::detail
