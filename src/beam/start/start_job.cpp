// Chooses the way by which a job reaches its runner.
#include <memory>
#include <stdexcept>
#include <utility>

#include "beam/flink/submission.h"
#include "beam/harness/worker.h"
#include "beam/submit/refusals.h"
#include "beam/submit/remote_job.h"
#include "runner/remote.h"

namespace millrace {
namespace {

std::shared_ptr<runner::Job> start_job(std::shared_ptr<const graph::Graph> graph, PipelineOptions options) {
  auto program = std::make_shared<const portable::Program>(std::move(graph), std::move(options));
  harness::become_worker_if_asked(*program);
  submit::refuse_unsupported(*program);
  try {
    return program->target().has_launcher ? flink::submit_job(program) : submit::submit_to_job_server(program);
  } catch (const OptionsError&) {
    throw;
  } catch (const PipelineError&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw PipelineError({.cause = program->options().redact(error.what())});
  }
}

}  // namespace
}  // namespace millrace

/// The component's link options name this, so that linking it is enough.
extern "C" const bool millrace_portable_is_linked;
const bool millrace_portable_is_linked = [] {
  millrace::runner::start_remote_job = millrace::start_job;
  return true;
}();
