#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "engine/execute/output_router.h"
#include "engine/execute/source_turn.h"
#include "engine/execute/worker_context.h"
#include "stage/executor.h"

namespace millrace::engine {

/// One worker's instance of one stage. It keeps the steps and their bundle, and answers what they and the stage's lanes
/// ask of the job.
class StageHost final : public stage::Host, public LaneHost {
 public:
  StageHost(const WorkerContext& job, WorkerResources& worker, StageId stage);

  bool has_executor() const { return executor_.has_value(); }
  bool in_bundle() const { return in_bundle_; }
  OutputRouter& router() { return router_; }

  /// How many keys the present task has fired.
  std::size_t fired() const { return fired_; }

  void begin(const Task& task);

  /// Runs the stage's splittable step on one restriction, and sends its output.
  void run_restriction(stage::Batch& restriction, Outcome& outcome);

  /// Runs the steps after that on a batch that another worker's turn has emitted.
  void run_shared_output(stage::Batch& batch);

  /// Ends a task, so that its output does not wait on this worker while others are idle.
  void end_task();

  void finish_bundle();
  void close();

  // For the steps.
  void output(std::size_t exit, stage::Batch& batch, bool is_owned) override;
  void intercept(graph::CollectionId collection, stage::Batch& batch) override;
  bool reorders_rows() const override { return worker_.scrambler.has_value(); }
  std::optional<stage::Values> spare_values(const detail::ElementType& type) override {
    return job_.spare_values.take(type);
  }
  std::function<stage::StepInput()> watch_input(graph::StepId step) override;
  std::shared_ptr<const void> side_input(graph::StepId view, const Window& window) override;
  void defer(stage::Batch residual, const stage::Resumption& resumption) override;
  stage::KeyState key_state(std::size_t row) override { return keys_[row]; }
  Timestamp key_watermark() const override { return lane_watermark_; }
  Timestamp watermark() const override { return context_.stage_watermark; }
  Timestamp processing_time() const override;
  bool is_draining() const override { return context_.is_draining; }
  CheckpointInfo checkpoint_info() const override;
  std::int64_t count_failure(graph::StepId step) override { return ++job_.counters.step(step).failed; }
  void count_late(graph::StepId step, std::size_t count) override;
  void on_abort(std::function<void()> cleanup) override { job_.callbacks.on_abort(std::move(cleanup)); }
  void after_commit(std::function<void()> finalize) override;
  void after_delivery(std::optional<Timestamp> through, std::function<void()> finalize) override {
    job_.callbacks.after_delivery({id_, context_.epoch, through, std::move(finalize)});
  }
  void request_commit() override { job_.scheduler.request_checkpoint(); }
  detail::MetricCells& metrics(graph::StepId step) override { return job_.counters.metric_cells(worker_.index, step); }
  std::string redact(const std::string& text) const override { return job_.spec.options().redact(text); }

  // For the lanes.
  stage::Outlet& input() override { return open_bundle().outlet(plan_.spec.input); }
  stage::Operator& first_operator() override { return open_bundle().head(); }
  std::function<void()> waker() const override { return job_.scheduler.waker(id_); }
  void set_keys(std::span<const stage::KeyState> keys) override { keys_ = keys; }
  Timestamp lane_watermark() const override { return lane_watermark_; }
  void set_lane_watermark(Timestamp watermark) override { lane_watermark_ = watermark; }
  Timestamp now() const override { return processing_time(); }
  Timestamp readers_watermark() const override { return context_.readers_watermark; }
  Origin origin() const override { return router_.origin(); }
  void set_origin(Origin origin) override;
  std::size_t firing_limit() const override;
  void count_fired(std::size_t keys) override { fired_ += keys; }
  void drop_late(std::size_t count) override { count_late(plan_.head, count); }
  SpillWriter& file() override { return worker_.file; }

 private:
  void fail(const PipelineError& error) override { job_.failures.fail(error); }
  stage::Executor& open_bundle();

  const WorkerContext& job_;
  WorkerResources& worker_;
  StageId id_;
  const PlannedStage& plan_;
  std::optional<graph::CollectionId> source_output_;  // What a splittable stage may share with other workers.
  bool passes_origins_on_;                            // A stage after it sorts batches into lanes by their origins.
  OutputRouter router_;

  // These are of the present task.
  TaskContext context_;
  Timestamp lane_watermark_ = kMinTimestamp;
  mutable std::optional<Timestamp> processing_time_;  // It is read when it is first asked for.
  std::span<const stage::KeyState> keys_;
  std::optional<SourceTurn> turn_;
  std::size_t fired_ = 0;

  bool in_bundle_ = false;
  Callbacks finalizers_;                     // Those of the open bundle, if the job takes no checkpoints.
  std::optional<stage::Executor> executor_;  // It is last, since its teardown calls on the rest.
};

}  // namespace millrace::engine
