#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "millrace/dstream/batch_clock.h"
#include "millrace/dstream/outputs.h"

namespace millrace::detail {

/// What a `StreamingContext` and its streams share.
class BatchContext {
 public:
  BatchContext(const PBegin& pipeline, const PipelineOptions& options, Duration interval, SourceLine line);

  const PBegin& pipeline() const { return ticks_.pipeline(); }
  const BatchClock& clock() const { return clock_; }
  const std::shared_ptr<BatchLimits>& limits() const { return limits_; }

  /// In each batch, how many batches the job has had before it.
  const PCollection<std::int64_t>& ticks() const { return ticks_; }

  /// An element in each batch of a stream that has this interval, or several.
  PCollection<std::int64_t> zeros(Duration slide) const;

  void add_output(BatchOutput output) const { outputs_->push_back(std::move(output)); }

  /// Whether the pipeline has nothing to run but the ticks.
  bool is_all_there_is() const;

 private:
  BatchClock clock_;
  std::shared_ptr<BatchLimits> limits_;
  PCollection<std::int64_t> ticks_;
  std::shared_ptr<std::vector<BatchOutput>> outputs_ = std::make_shared<std::vector<BatchOutput>>();
};

}  // namespace millrace::detail
