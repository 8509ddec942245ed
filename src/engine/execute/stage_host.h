#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/execute/exchange.h"
#include "engine/job_context.h"
#include "stage/executor.h"

namespace millrace::engine {

class Worker;

/// One worker's instance of one stage, joined to the job's queues and lanes.
class StageHost final : public stage::Host, public LaneHost {
 public:
  StageHost(JobContext& job, Worker& worker, StageId stage);

  bool has_executor() const { return executor_.has_value(); }
  bool in_bundle() const { return in_bundle_; }

  void begin(const Task& task);

  /// Runs a batch from the task's queue through the stage's steps.
  void process(stage::Batch& batch);

  /// Ends a task, so that its output does not wait on this worker while others are idle.
  void flush();

  void finish_bundle();
  void close();

  /// The type of the elements in the task's queue.
  const detail::ElementType& queued_type() const;

  void output(std::size_t exit, stage::Batch& batch, bool is_owned) override;
  void intercept(graph::CollectionId collection, stage::Batch& batch) override;
  bool reorders_rows() const override;
  std::optional<stage::Values> spare_values(const detail::ElementType& type) override {
    return job_.spare_values().take(type);
  }
  std::shared_ptr<const void> side_input(graph::StepId view, const Window& window) override;
  void defer(stage::Batch residual, const stage::Resumption& resumption) override;
  stage::KeyState key_state(std::size_t row) override { return keys_[row]; }
  Timestamp key_watermark() const override { return clocks_.lane_watermark; }
  Timestamp watermark() const override { return clocks_.stage_watermark; }
  Timestamp processing_time() const override { return clocks_.now; }
  bool is_draining() const override { return clocks_.is_draining; }
  CheckpointInfo checkpoint_info() const override;
  std::int64_t count_failure(graph::StepId step) override { return job_.count_failure(step); }
  void count_late(graph::StepId step, std::size_t count) override { job_.count_late(step, count); }
  void on_abort(std::function<void()> cleanup) override { job_.on_abort(std::move(cleanup)); }
  void after_commit(std::function<void()> finalize) override;
  void after_delivery(std::optional<Timestamp> through, std::function<void()> finalize) override {
    job_.deliveries().add({id_, clocks_.next_checkpoint, through, std::move(finalize)});
  }
  void request_commit() override { job_.scheduler().want_checkpoint(); }
  detail::MetricCells& metrics(graph::StepId step) override;
  std::string redact(const std::string& text) const override { return job_.options().redact(text); }

  stage::Outlet& input() override { return open_bundle().outlet(plan_.spec.input); }
  stage::KeyedOperator& keyed_operator() override { return static_cast<stage::KeyedOperator&>(open_bundle().head()); }
  void set_keys(std::span<const stage::KeyState> keys) override { keys_ = keys; }
  Timestamp lane_watermark() const override { return clocks_.lane_watermark; }
  Timestamp now() const override { return clocks_.now; }
  Timestamp readers_watermark() const override { return clocks_.readers_watermark; }
  Origin origin() const override { return origin_; }
  void set_origin(Origin origin) override { origin_ = origin; }
  void drop_late(std::size_t count) override { count_late(plan_.head, count); }
  SpillWriter& file() override;

 private:
  /// A bounded source's, in one task.
  struct Work {
    double taken = 0;  ///< Less what it has given back.
    double counted = 0;
  };

  void fail(const PipelineError& error) override { job_.fail(error); }
  stage::Executor& open_bundle();
  void flush_exchanges();
  void count_work(double done);
  void send(StageId target, std::size_t lane, stage::Batch&& batch);
  bool reads_shared_output() const { return source_output_ && lane_ == kSharedOutputLane; }

  JobContext& job_;
  Worker& worker_;
  StageId id_;
  const PlannedStage& plan_;
  std::optional<graph::CollectionId> source_output_;  // What a splittable stage may share with other workers.

  // Of the present task.
  std::size_t lane_ = 0;
  Origin origin_;
  Task::Clocks clocks_;
  std::uint64_t started_at_ = 0;
  bool may_share_ = false;
  Work work_;
  std::span<const stage::KeyState> keys_;
  std::vector<std::pair<QueuedBatch, stage::Resumption>> deferred_;

  bool in_bundle_ = false;
  Callbacks finalizers_;                              // Of the open bundle, if there are no checkpoints.
  std::vector<std::unique_ptr<Exchange>> exchanges_;  // By exit; null unless it leads to a keyed stage.
  std::optional<stage::Executor> executor_;           // Last, since its teardown calls on the rest.
};

}  // namespace millrace::engine
