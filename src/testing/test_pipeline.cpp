#include "millrace/testing/test_pipeline.h"

#include <cstdlib>
#include <exception>
#include <utility>

#include "millrace/base/log.h"
#include "millrace/testing/passert.h"

namespace millrace {
namespace {

PipelineOptions scrambled(PipelineOptions options) {
  if (!options.tuning.scramble_seed) options.tuning.scramble_seed = 1;
  return options;
}

}  // namespace

void detail::report_by_aborting(const SourceLine& line, const std::string& message) {
  log(LogLevel::kError, to_string(line) + ": " + message);
  std::abort();
}

TestPipeline::TestPipeline(PipelineOptions options, SourceLine line, detail::ReportFailure report)
    : Pipeline(scrambled(std::move(options))),
      line_(line),
      report_(report),
      exceptions_at_start_(std::uncaught_exceptions()) {}

TestPipeline::~TestPipeline() {
  if (checked_ || builder_of(*this).graph().steps.empty() || std::uncaught_exceptions() > exceptions_at_start_) return;
  report_(line_, "this TestPipeline was never run, so none of its assertions were checked; call its run()");
}

PipelineResult TestPipeline::run() {
  checked_ = true;
  PipelineResult result = Pipeline::run();
  result.wait_until_finish();
  detail::require_assertions_passed(builder_of(*this).graph(), result.metrics());
  return result;
}

}  // namespace millrace
