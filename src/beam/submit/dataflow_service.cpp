#include "beam/submit/dataflow_service.h"

#include <fmt/format.h>

#include <future>
#include <optional>
#include <stdexcept>
#include <utility>

#include "beam/portable/subprocess.h"

namespace millrace::submit {
namespace {

/// The service as Beam has it would take no option that is a number, since it parses none. Nor can it drain.
constexpr const char* kService = R"(
import logging
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_job_api_pb2
from apache_beam.runners.dataflow import dataflow_job_service
from apache_beam.runners.portability import local_job_service

class Job(dataflow_job_service.DataflowBeamJob):
    def pipeline_options(self):
        return PipelineOptions.from_dictionary(super().pipeline_options().get_all_options(drop_default=True))

def drain(servicer, request, context=None):
    job = servicer._jobs[request.job_id]
    if not hasattr(job, "result"):
        raise RuntimeError("Dataflow has not accepted the job yet")
    job.result._runner.dataflow_client.modify_job_state(job.result.job_id(), "JOB_STATE_DRAINING")
    return beam_job_api_pb2.DrainJobResponse(state=beam_job_api_pb2.JobState.DRAINING)

local_job_service.LocalJobServicer.Drain = drain
logging.basicConfig(level=logging.INFO)
dataflow_job_service.run(["--port=0"], Job)
)";

void serve(const std::stop_token& stop, std::optional<std::promise<int>>& port) {
  constexpr std::string_view kAnnouncement = "Listening for beam jobs on port ";
  portable::Subprocess python({.arguments = {"python3", "-c", kService}, .variables = {"PYTHONSAFEPATH=1"}});
  std::string last_line;
  {
    const std::stop_callback on_stop(stop, [&python] { python.interrupt(); });
    for (std::string line; !(line = python.read_line()).empty(); last_line = line) {
      const std::size_t at = line.find(kAnnouncement);
      if (!port || at == std::string::npos) continue;
      port->set_value(std::stoi(line.substr(at + kAnnouncement.size())));
      port.reset();
    }
  }
  python.wait();
  throw std::runtime_error(
      fmt::format("--runner=dataflow needs a python3 on the PATH that has apache-beam[gcp]; it said: {}", last_line));
}

}  // namespace

DataflowService::DataflowService() {
  std::optional<std::promise<int>> port(std::in_place);
  std::future<int> announced = port->get_future();
  thread_ = std::jthread([port = std::move(port)](const std::stop_token& stop) mutable {
    try {
      serve(stop, port);
    } catch (...) {  // Once it has started, it is the job's calls that notice its end.
      if (port) port->set_exception(std::current_exception());
    }
  });
  endpoint_ = fmt::format("localhost:{}", announced.get());
}

}  // namespace millrace::submit
