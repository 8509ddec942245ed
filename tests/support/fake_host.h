#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "metrics/cells.h"
#include "millrace/stage/host.h"

namespace millrace::test {

/// A host that is not the engine. A test sets the parts that it uses.
class FakeHost final : public stage::Host {
 public:
  explicit FakeHost(const stage::Limits& limits = {}) : Host(limits, kRunning) {}

  std::function<void(stage::Batch&)> on_output;
  const void* side_input_contents = nullptr;

  void output(std::size_t, stage::Batch& batch, bool) override { on_output(batch); }
  void intercept(graph::CollectionId, stage::Batch&) override {}
  const void* side_input(graph::StepId) override { return side_input_contents; }
  void defer(stage::Batch) override { ADD_FAILURE() << "nothing should be deferred"; }
  std::int64_t count_failure(graph::StepId) override { return 1; }
  void on_abort(std::function<void()>) override {}
  detail::MetricCells& metrics(graph::StepId) override { return cells_; }
  std::string redact(const std::string& text) const override { return text; }

 private:
  void fail(const PipelineError& error) override { ADD_FAILURE() << error.what(); }

  static inline const std::atomic<bool> kRunning = false;
  detail::MetricCells cells_;
};

}  // namespace millrace::test
