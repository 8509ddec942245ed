#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "engine/exchange.h"
#include "engine/job_context.h"
#include "stage/executor.h"

namespace millrace::engine {

class Worker;

/// One worker's instance of one stage, joined to the job's queues.
class StageHost final : public stage::Host {
 public:
  StageHost(JobContext& job, Worker& worker, StageId stage);

  bool has_executor() const { return executor_.has_value(); }
  bool in_bundle() const { return in_bundle_; }

  /// Starts a bundle if none is open, and returns where the stage's input goes.
  stage::Outlet& input();

  /// Runs a batch from one of the stage's lanes through its steps.
  void process(std::size_t lane, stage::Batch& batch);

  /// Ends a task, so that its output does not wait on this worker while others are idle.
  void flush();

  void finish_bundle();
  void close();

  /// The type of the elements in one of the stage's lanes.
  const detail::ElementType& queued_type(std::size_t lane) const;

  void output(std::size_t exit, stage::Batch& batch, bool is_owned) override;
  void intercept(graph::CollectionId collection, stage::Batch& batch) override;
  const void* side_input(graph::StepId view) override;
  void defer(stage::Batch residual) override;
  std::int64_t count_failure(graph::StepId step) override;
  void on_abort(std::function<void()> cleanup) override;
  detail::MetricCells& metrics(graph::StepId step) override;
  std::string redact(const std::string& text) const override;

 private:
  void fail(const PipelineError& error) override;
  stage::Executor& open_bundle();
  void send(StageId target, std::size_t lane, stage::Batch&& batch);

  JobContext& job_;
  Worker& worker_;
  StageId id_;
  const PlannedStage& plan_;
  std::optional<graph::CollectionId> source_output_;  // What a splittable stage may share with other workers.
  bool may_share_ = false;
  bool in_bundle_ = false;
  std::vector<std::unique_ptr<Exchange>> exchanges_;  // By exit; null unless it leads to a grouping.
  std::optional<stage::Executor> executor_;           // Last, since its teardown calls on the rest.
};

}  // namespace millrace::engine
