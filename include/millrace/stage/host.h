#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "millrace/base/signal.h"
#include "millrace/graph/graph.h"
#include "millrace/stage/batch.h"
#include "millrace/stage/yield_signal.h"

namespace millrace {

namespace detail {
class MetricCells;
}

namespace stage {

class KeyEntry;
class Meter;

/// Unwinds a stage whose job is over. The cause is with the host by then, so user code that catches this changes
/// nothing, and no step takes it for a failure of its own.
struct Aborted {};

struct Limits {
  std::size_t batch_rows = 1024;
  std::size_t buffer_bytes = std::size_t{64} << 20U;  ///< The `MemoryBudget` of each step that takes one.
  std::size_t batch_bytes = std::size_t{256} << 10U;
  std::size_t partial_combine_bytes = std::size_t{64} << 20U;  ///< For each combining step.
  std::size_t broadcast_bytes = 0;                             ///< For each side of a join, over all workers.
  bool weighs_partials = false;                                ///< Groupings are ours, and so heed `Stamps::weight`.

  /// If it is set, batches are kept small enough that the steps after them take about this long for each.
  std::optional<std::chrono::nanoseconds> batch_time{};
};

/// When the rest of a restriction should run: after the delay, or as soon as the signal is notified.
struct Resumption {
  Duration delay{};
  std::optional<Signal> signal{};
};

/// How far the input of a step has come, over all workers.
struct StepInput {
  std::size_t stage;  ///< Steps of one stage get their input together.
  bool is_complete;   ///< The step has processed all of it.

  /// The size of what the sources before it have found to read so far. For files, that is in bytes.
  double source_size;
};

/// One key of a keyed step, and its state.
struct KeyState {
  std::string_view key;  ///< Encoded.
  KeyEntry* entry;

  /// A host that is not told the watermark knows this much of it, from the key's timers that have fired.
  Timestamp known_watermark = kMinTimestamp;
};

/// A stage's only way to the world: the embedded engine, another runner's worker, or a fake in tests. One host serves
/// one executor, on one thread.
class Host {
 public:
  /// Other threads set `stopped` to end the job, and `interrupted` to make a splittable DoFn yield.
  Host(const Limits& limits, const std::atomic<bool>& stopped, const std::atomic<bool>& interrupted,
       Meter* meter = nullptr, const MonotonicClock& clock = MonotonicClock::system())
      : limits_(limits), stopped_(stopped), yield_signal_(interrupted, clock), meter_(meter), clock_(clock) {}
  virtual ~Host() = default;

  const Limits& limits() const { return limits_; }

  const MonotonicClock& clock() const { return clock_; }

  /// Null if no one is watching.
  Meter* meter() const { return meter_; }

  [[gnu::always_inline]] void throw_if_stopped() const {
    if (stopped_.load(std::memory_order_relaxed)) throw_aborted();
  }

  /// Ends early, by throwing `Aborted`, if the job stops.
  void sleep_for(Duration delay) const;

  /// While it is raised, a splittable DoFn's next claim fails and the rest of its restriction goes to `defer`.
  YieldSignal& yield_signal() { return yield_signal_; }

  /// Takes elements that leave the stage by its exit number `exit`. May move from `batch` if it `is_owned`.
  virtual void output(std::size_t exit, Batch& batch, bool is_owned) = 0;

  /// Sees each batch of a collection before the stage's steps do. It may change it, or empty it to run it elsewhere.
  virtual void intercept(graph::CollectionId collection, Batch& batch) = 0;

  /// Whether `intercept` changes the order of rows, as it does in tests.
  virtual bool reorders_rows() const { return false; }

  /// Spent values whose buffers may be filled again, if the host keeps any.
  virtual std::optional<Values> spare_values(const ElementType&) { return std::nullopt; }

  /// Returns a way to follow a step of any stage. It is empty unless all of the step's input passes through this
  /// process, which on another runner or after a resume it does not.
  virtual std::function<StepInput()> watch_input(graph::StepId) { return nullptr; }

  /// The present contents of a side input, as an element in `window` sees it.
  virtual std::shared_ptr<const void> side_input(graph::StepId view, const Window& window) = 0;

  /// Takes the unprocessed rest of a splittable step's input, to deliver it again. Its timestamp holds the watermark.
  virtual void defer(Batch residual, const Resumption& resumption) = 0;

  /// For the keyed step that heads the stage: the key of a row of the batch being delivered to it.
  virtual KeyState key_state(std::size_t row) = 0;

  /// For that step: the watermark of its keys.
  virtual Timestamp key_watermark() const = 0;

  /// The stage's input watermark. An element that is not late by it is not late further on either.
  virtual Timestamp watermark() const = 0;

  virtual Timestamp processing_time() const = 0;
  virtual bool is_draining() const = 0;
  virtual CheckpointInfo checkpoint_info() const = 0;

  /// Counts one more failed element of a step, and returns the count over all workers.
  virtual std::int64_t count_failure(graph::StepId step) = 0;

  /// Notes elements that a step dropped because their window had expired.
  virtual void count_late(graph::StepId step, std::size_t count) = 0;

  /// Runs `cleanup` if the job ends without success before the next checkpoint, once all its steps have stopped.
  virtual void on_abort(std::function<void()> cleanup) = 0;

  /// Runs `finalize` once the present bundle's results are durable, if the process lives that long.
  virtual void after_commit(std::function<void()> finalize) = 0;

  /// See `BundleFinalizer`. A host that cannot tell more, or cannot bring a commit forward, keeps these.
  virtual void after_delivery(std::optional<Timestamp>, std::function<void()> finalize) {
    after_commit(std::move(finalize));
  }
  virtual void request_commit() {}

  virtual detail::MetricCells& metrics(graph::StepId step) = 0;

  /// `text` without the values of secret options.
  virtual std::string redact(const std::string& text) const = 0;

  /// Fails the job, unless it has ended already, and unwinds the stage.
  [[noreturn]] void abort(const PipelineError& error) {
    fail(error);
    throw_aborted();
  }

 private:
  /// Sets the flag that the constructor was given.
  virtual void fail(const PipelineError& error) = 0;

  [[noreturn]] static void throw_aborted();

  Limits limits_;
  const std::atomic<bool>& stopped_;
  YieldSignal yield_signal_;
  Meter* meter_;
  const MonotonicClock& clock_;
};

}  // namespace stage
}  // namespace millrace
