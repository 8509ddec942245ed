#include "millrace/dstream/streaming_context.h"

#include <cmath>

namespace millrace {

StreamingContext::StreamingContext(PipelineOptions options, Duration batch_interval, SourceLine line)
    : own_pipeline_(std::make_unique<Pipeline>(std::move(options))),
      pipeline_(own_pipeline_.get()),
      context_(std::make_shared<detail::BatchContext>(*pipeline_, pipeline_->options(), batch_interval, line)) {}

StreamingContext::StreamingContext(Pipeline& pipeline, Duration batch_interval, SourceLine line)
    : pipeline_(&pipeline),
      context_(std::make_shared<detail::BatchContext>(pipeline, pipeline.options(), batch_interval, line)) {}

void StreamingContext::checkpoint(std::string folder) {
  if (result_) throw PipelineError({.cause = "call checkpoint() before start()"});
  pipeline_->set_checkpoint_dir(std::move(folder));
}

void StreamingContext::set_max_rate(double records_per_second) const {
  if (result_) throw PipelineError({.cause = "call set_max_rate() before start()"});
  if (std::isnan(records_per_second)) throw PipelineError({.cause = "the maximum rate is not a number"});
  // No source comes near this, and the limiter counts records in doubles.
  constexpr double kAsGoodAsNone = 1e12;
  context_->limits()->set_max_rate(records_per_second < kAsGoodAsNone ? records_per_second : 0);
}

void StreamingContext::start() {
  if (context_->is_all_there_is()) {
    throw PipelineError({.cause = "no stream leads to an output; add print(), save_as_text_files() or foreach_rdd()"});
  }
  result_ = pipeline_->run();
}

void StreamingContext::stop(bool gracefully) const {
  if (gracefully) {
    result().stop();
  } else {
    result().cancel();
  }
  await_termination();
}

const PipelineResult& StreamingContext::result() const {
  if (!result_) throw PipelineError({.cause = "the streaming context has not been started"});
  return *result_;
}

}  // namespace millrace
