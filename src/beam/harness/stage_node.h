#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "beam/harness/exits.h"
#include "beam/harness/node.h"
#include "beam/harness/wire_format.h"
#include "metrics/cells.h"
#include "millrace/base/mutex.h"
#include "stage/executor.h"
#include "state/view_assembly.h"

namespace millrace::harness {

/// The host of one fused stage. A subclass turns the runner's elements into the stage's input.
class StageNode : public Node, public stage::Host {
 public:
  StageNode(NodeContext context, const portable::Stage& stage);

  void start_bundle() override;
  void receive(const Stamp& stamp, std::string_view element) final;

  std::size_t count_within(std::string_view element) const final {
    Decoder in(element);
    return stage_.input == portable::Stage::Input::kBlocks ? take_block(in).count : 1;
  }

  void finish_bundle() override;
  void clear_metrics() override;
  void report(MetricResults& results) const override;
  detail::MetricCells& metrics(graph::StepId step) final;
  void close() final { executor_.reset(); }

 protected:
  virtual void take(const Stamp& stamp, Decoder& element) = 0;

  /// Runs the stage on `pending()`.
  virtual void process_pending();

  /// Adds to `pending()`, and runs the stage if that is full.
  void add_block(const Stamp& stamp, const Block& block);

  const NodeContext& context() const { return context_; }
  Bundle& bundle() const { return context_.bundle; }
  const graph::Step& head() const { return graph_.steps[stage_.head]; }
  const graph::Collection& input() const { return graph_.collections[stage_.spec.input]; }

  stage::Executor& executor() { return *executor_; }
  stage::Outlet& inlet() { return executor_->outlet(stage_.spec.input); }
  stage::Batch& pending() { return pending_; }

 private:
  void output(std::size_t exit, stage::Batch& batch, bool is_owned) override {
    context_.outputs.at(portable::exit_name(exit))->written.add(batch.size());
    exits_[exit]->write(batch, is_owned);
  }

  void intercept(graph::CollectionId, stage::Batch&) override {}
  std::shared_ptr<const void> side_input(graph::StepId view, const Window& window) override;
  void defer(stage::Batch residual, const stage::Resumption& resumption) override;
  stage::KeyState key_state(std::size_t row) override;

  // Only the runner knows the watermark, and it drops what is late.
  Timestamp key_watermark() const override { return kMinTimestamp; }
  Timestamp watermark() const override { return kMinTimestamp; }
  void count_late(graph::StepId, std::size_t) override {}

  Timestamp processing_time() const override { return wall_time(); }
  bool is_draining() const override { return bundle().resources.is_draining; }
  CheckpointInfo checkpoint_info() const override { return briefing_.run; }
  std::int64_t count_failure(graph::StepId) override { return ++failures_; }
  void on_abort(std::function<void()> cleanup) override { bundle().abort_handlers.push_back(std::move(cleanup)); }
  void after_commit(std::function<void()> finalize) override { bundle().finalizers.push_back(std::move(finalize)); }
  std::string redact(const std::string& text) const override;
  void fail(const PipelineError& error) override;

  std::shared_ptr<const state::FinishedView> load_view(const graph::Step& view, const Window& window);

  NodeContext context_;
  const graph::Graph& graph_;
  const portable::Stage& stage_;
  portable::StageBriefing briefing_;

  stage::Batch pending_;
  std::size_t pending_bytes_ = 0;
  std::int64_t failures_ = 0;
  mutable detail::Mutex cells_mutex_;
  std::map<graph::StepId, detail::MetricCells> cells_
      MILLRACE_GUARDED_BY(cells_mutex_);  // They count this bundle alone.
  std::vector<std::unique_ptr<Exit>> exits_;
  std::unique_ptr<stage::Executor> executor_;
};

}  // namespace millrace::harness
