#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <span>

#include "metrics/cells.h"
#include "millrace/stage/host.h"

namespace millrace::test {

/// A host that is not the engine. A test sets the parts that it uses.
class FakeHost final : public stage::Host {
 public:
  explicit FakeHost(const stage::Limits& limits = {}) : Host(limits, kLowered, kLowered) {}

  std::function<void(stage::Batch&)> on_output;
  std::shared_ptr<const void> side_input_contents;
  std::span<const stage::KeyState> key_states;
  Timestamp keys_watermark = kMinTimestamp;

  void output(std::size_t, stage::Batch& batch, bool) override { on_output(batch); }
  void intercept(graph::CollectionId, stage::Batch&) override {}
  std::shared_ptr<const void> side_input(graph::StepId, const Window&) override { return side_input_contents; }
  void defer(stage::Batch, const stage::Resumption&) override { ADD_FAILURE() << "nothing should be deferred"; }
  stage::KeyState key_state(std::size_t row) override { return key_states[row]; }
  Timestamp key_watermark() const override { return keys_watermark; }
  Timestamp watermark() const override { return kMinTimestamp; }
  Timestamp processing_time() const override { return {}; }
  bool is_draining() const override { return false; }
  CheckpointInfo checkpoint_info() const override { return {}; }
  void count_late(graph::StepId, std::size_t) override { ADD_FAILURE() << "nothing should be late"; }
  void after_commit(std::function<void()>) override {}
  std::int64_t count_failure(graph::StepId) override { return 1; }
  void on_abort(std::function<void()>) override {}
  detail::MetricCells& metrics(graph::StepId) override { return cells_; }
  std::string redact(const std::string& text) const override { return text; }

 private:
  void fail(const PipelineError& error) override { ADD_FAILURE() << error.what(); }

  static inline const std::atomic<bool> kLowered = false;
  detail::MetricCells cells_;
};

}  // namespace millrace::test
