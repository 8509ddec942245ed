#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "millrace/graph/graph.h"
#include "millrace/stage/batch.h"

namespace millrace::detail {
class MetricCells;
}

namespace millrace::stage {

/// Unwinds a stage whose job is over. The cause is with the host by then, so user code that catches this changes
/// nothing, and no step takes it for a failure of its own.
struct Aborted {};

struct Limits {
  std::size_t batch_rows = 1024;
  std::size_t batch_bytes = std::size_t{256} << 10U;
  std::size_t partial_combine_bytes = std::size_t{64} << 20U;  ///< For each combining step.
};

/// A stage's only way to the world: the embedded engine, or a fake in tests. One host serves one executor, on one
/// thread.
class Host {
 public:
  Host(const Limits& limits, const std::atomic<bool>& stopped) : limits_(limits), stopped_(stopped) {}
  virtual ~Host() = default;

  const Limits& limits() const { return limits_; }

  void throw_if_stopped() const {
    if (stopped_.load(std::memory_order_relaxed)) throw_aborted();
  }

  /// While set, a splittable DoFn's next claim fails and the rest of its restriction goes to `defer`.
  std::atomic<bool>& yield_requested() { return yield_requested_; }

  /// Takes elements that leave the stage by its exit number `exit`. May move from `batch` if it `is_owned`.
  virtual void output(std::size_t exit, Batch& batch, bool is_owned) = 0;

  /// Sees each batch of a collection before the stage's steps do. It may change it, or empty it to run it elsewhere.
  virtual void intercept(graph::CollectionId collection, Batch& batch) = 0;

  /// The contents of a side input. It is complete, and outlives the stage.
  virtual const void* side_input(graph::StepId view) = 0;

  /// Takes the unprocessed rest of a splittable step's input, to deliver it again.
  virtual void defer(Batch residual) = 0;

  /// Counts one more failed element of a step, and returns the count over all workers.
  virtual std::int64_t count_failure(graph::StepId step) = 0;

  /// Runs `cleanup` if the job ends without success, once all its steps have stopped.
  virtual void on_abort(std::function<void()> cleanup) = 0;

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
  std::atomic<bool> yield_requested_ = false;
};

}  // namespace millrace::stage
