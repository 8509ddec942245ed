#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "millrace/dstream/dstream.h"
#include "millrace/sdk/pipeline.h"

namespace millrace {

/// Spark Streaming's entry point: streams in micro-batches, on an ordinary pipeline. Build it from one thread; once it
/// has started, any thread may wait for it or stop it.
class StreamingContext {
 public:
  /// With a pipeline of its own. Destroying the context cancels a job that is still running.
  StreamingContext(PipelineOptions options, Duration batch_interval, SourceLine line = SourceLine::current());

  /// On a pipeline that something else may run, such as `run_main`. The context need not outlive this call's scope.
  StreamingContext(Pipeline& pipeline, Duration batch_interval, SourceLine line = SourceLine::current());

  Pipeline& pipeline() const { return *pipeline_; }
  const BatchClock& clock() const { return context_->clock(); }

  /// As `--checkpoint_dir`. A job that finds a checkpoint there resumes from it.
  void checkpoint(std::string folder);

  /// Spark's `spark.streaming.receiver.maxRate`: each source reads at most this many records a second. Zero or less
  /// means no limit, as by default. Call it before the pipeline runs.
  void set_max_rate(double records_per_second) const;

  /// Returns at once.
  void start();

  /// Throws the job's `PipelineError`.
  void await_termination() const { result().wait_until_finish(); }

  /// Returns false if the time ran out.
  bool await_termination(Duration timeout) const { return result().wait_until_finish(timeout) != JobState::kRunning; }

  /// Ends the present batch early, runs its outputs and takes a checkpoint; or, if not `gracefully`, stops at once. It
  /// then waits as `await_termination` does. From within an output, call `result().stop()`, which does not wait.
  void stop(bool gracefully = true) const;

  /// Once it has started.
  const PipelineResult& result() const;

  /// For tests: one of these in each batch, and then empty batches.
  template <class T>
  DStream<T> queue_stream(std::vector<std::vector<T>> batches, SourceLine line = SourceLine::current()) const {
    const auto emit = [all = std::make_shared<const std::vector<std::vector<T>>>(std::move(batches))](
                          std::int64_t index, Output<T>& out) {
      if (std::cmp_greater_equal(index, all->size())) return;
      for (const T& element : (*all)[static_cast<std::size_t>(index)]) out.emit(element);
    };
    return source("QueueStream", line, [ticks = context_->ticks(), emit] { return ParDo(emit).expand(ticks); });
  }

  /// Each element joins the batch in which it arrives. A batch then waits for the collection's watermark too.
  template <class T>
  DStream<T> from_pcollection(const PCollection<T>& input, SourceLine line = SourceLine::current()) const {
    return source("FromPCollection", line, [input, context = context_] {
      detail::require_same_pipeline(context->pipeline(), input.pipeline());
      // Taking the pane says that the elements of every pane are wanted, even if they repeat an earlier one's.
      const auto stamp = [limits = context->limits(),
                          limiter = std::make_shared<detail::RateLimiter>(context->clock())](
                             T element, Output<T>& out, Timestamp time, const Pane&, AbortHandlers& waiting) {
        const Timestamp now = limits->admit(*limiter, waiting);
        // A result of the global window is stamped with the end of time, which no batch will see.
        out.emit_at(time >= kEndOfGlobalWindow ? now : std::max(time, now), std::move(element));
      };
      return input | ParDo(stamp).with_allowed_skew(Duration::max()) | IntoBatches(context->clock().interval());
    });
  }

  /// For connectors. `expand()` returns a collection that `clock()` has stamped, in `IntoBatches`.
  template <class Expand>
  auto source(std::string_view kind, SourceLine line, Expand expand) const {
    const auto add = [context = context_, expand = std::move(expand)](const graph::Application& application) {
      const graph::Builder::Scope scope(builder_of(context->pipeline()), application);
      const graph::CollectionId stream = expand().id();
      context->limits()->add_source(stream);
      return stream;
    };
    return DStream<typename decltype(expand())::Element>(
        std::make_shared<detail::StreamNode>(context_, clock().interval(), kind, line, add));
  }

 private:
  std::unique_ptr<Pipeline> own_pipeline_;
  Pipeline* pipeline_;
  std::shared_ptr<const detail::BatchContext> context_;
  std::optional<PipelineResult> result_;
};

}  // namespace millrace
