#include "beam/submit/job_server.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <utility>

#include "beam/portable/monitoring.h"
#include "beam/portable/rpc.h"
#include "millrace/base/log.h"
#include "org/apache/beam/model/job_management/v1/beam_artifact_api.grpc.pb.h"
#include "org/apache/beam/model/job_management/v1/beam_job_api.grpc.pb.h"

namespace millrace::submit {
namespace {

using JobStub = job_api::JobService::Stub;
using namespace std::chrono_literals;

template <class Request, class Response>
Response call(const std::shared_ptr<grpc::Channel>& channel,
              grpc::Status (JobStub::*method)(grpc::ClientContext*, const Request&, Response*), const Request& request,
              std::string_view action, std::chrono::seconds timeout = 60s) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + timeout);
  Response response;
  portable::require_ok((JobStub(channel).*method)(&context, request, &response), action);
  return response;
}

template <class Request>
Request about(const std::string& job) {
  Request request;
  request.set_job_id(job);
  return request;
}

JobState state_of(job_api::JobState::Enum state) {
  switch (state) {
    case job_api::JobState::DONE:
      return JobState::kDone;
    case job_api::JobState::FAILED:
      return JobState::kFailed;
    case job_api::JobState::CANCELLED:
    case job_api::JobState::UPDATED:
      return JobState::kCancelled;
    case job_api::JobState::DRAINED:
      return JobState::kDrained;
    default:
      return JobState::kRunning;
  }
}

}  // namespace

JobServer::JobServer(std::string endpoint)
    : endpoint_(std::move(endpoint)), channel_(portable::open_channel(endpoint_)) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + 10s);
  job_api::GetJobsResponse jobs;
  const grpc::Status status = JobStub(channel_).GetJobs(&context, {}, &jobs);
  if (status.error_code() != grpc::UNAVAILABLE && status.error_code() != grpc::DEADLINE_EXCEEDED) return;
  // It speaks gRPC, and is only slow, as a JVM is over its first call.
  if (status.error_code() == grpc::DEADLINE_EXCEEDED && channel_->GetState(false) == GRPC_CHANNEL_READY) return;
  const std::string& reason = status.error_message();
  const auto says = [&reason](std::string_view text) { return reason.find(text) != std::string::npos; };
  if (says("http1") || says("closed") || says("reset") || says("HTTP/2") || says("SETTINGS")) {
    throw std::runtime_error(
        fmt::format("{} answers, but is not a Beam job server; Flink's REST port (8081) is not one, so give the job "
                    "server's (usually 8099) as --job_endpoint",
                    endpoint_));
  }
  throw std::runtime_error(fmt::format("cannot reach a job server at {}: {}", endpoint_, reason));
}

void JobServer::require_options(const std::vector<std::string>& names) const {
  if (names.empty()) return;
  const auto known = call(channel_, &JobStub::DescribePipelineOptions, job_api::DescribePipelineOptionsRequest(),
                          "list the runner's options");
  for (const std::string& name : names) {
    if (std::ranges::count(known.options(), name, &job_api::PipelineOptionDescriptor::name) == 0)
      throw OptionsError(fmt::format("--runner_option: the runner has no option named {:?}", name));
  }
}

std::string JobServer::submit(model::Pipeline pipeline, const google::protobuf::Struct& options,
                              const Artifacts& artifacts) const {
  job_api::PrepareJobRequest prepare;
  *prepare.mutable_pipeline() = std::move(pipeline);
  *prepare.mutable_pipeline_options() = options;
  prepare.set_job_name(options.fields().at("beam:option:job_name:v1").string_value());
  const auto prepared = call(channel_, &JobStub::Prepare, prepare, "submit the job to " + endpoint_, 10min);

  const std::string& staging = prepared.artifact_staging_endpoint().url();
  if (!staging.empty()) stage(staging, prepared.staging_session_token(), artifacts);
  job_api::RunJobRequest run;
  run.set_preparation_id(prepared.preparation_id());
  return call(channel_, &JobStub::Run, run, "start the job at " + endpoint_, 10min).job_id();
}

// The server asks, and we answer: only from `artifacts`, whatever path it names.
void JobServer::stage(const std::string& endpoint, const std::string& token, const Artifacts& artifacts) const {
  constexpr std::size_t kChunkBytes = std::size_t{1} << 20U;
  // A server that calls itself localhost means the host at which we found it.
  const std::string address = portable::is_loopback(endpoint)
                                  ? endpoint_.substr(0, endpoint_.rfind(':')) + endpoint.substr(endpoint.find(':'))
                                  : endpoint;
  grpc::ClientContext context;
  const auto stream =
      job_api::ArtifactStagingService::Stub(portable::open_channel(address)).ReverseArtifactRetrievalService(&context);
  job_api::ArtifactResponseWrapper response;
  response.set_staging_token(token);
  stream->Write(response);
  for (job_api::ArtifactRequestWrapper request; stream->Read(&request);) {
    response.Clear();
    if (request.has_resolve_artifact()) {
      *response.mutable_resolve_artifact_response()->mutable_replacements() = request.resolve_artifact().artifacts();
      stream->Write(response);
      continue;
    }
    model::ArtifactFilePayload file;
    if (!file.ParseFromString(request.get_artifact().artifact().type_payload()) || !artifacts.contains(file.path()))
      throw std::runtime_error("the job server asked for a file that the job does not have");
    const std::string_view contents = artifacts.at(file.path());
    for (std::size_t at = 0; at < contents.size(); at += kChunkBytes) {
      response.mutable_get_artifact_response()->set_data(contents.substr(at, kChunkBytes));
      stream->Write(response);
    }
    response.mutable_get_artifact_response()->clear_data();
    response.set_is_last(true);
    stream->Write(response);
  }
  stream->WritesDone();
  portable::require_ok(stream->Finish(), "stage the program at " + address);
}

// It reads to the stream's end, since Prism says why a job failed only after it says that it did.
JobServer::Ending JobServer::watch(const std::string& job, const std::stop_token& stop) const {
  constexpr std::size_t kMostKept = std::size_t{4} << 20U;
  Ending ending;
  grpc::ClientContext context;
  const std::stop_callback on_stop(stop, [&context] { context.TryCancel(); });
  const auto stream = JobStub(channel_).GetMessageStream(&context, about<job_api::JobMessagesRequest>(job));
  for (job_api::JobMessagesResponse event; stream->Read(&event);) {
    if (event.has_state_response()) {
      if (ending.state == JobState::kRunning) ending.state = state_of(event.state_response().state());
      continue;
    }
    const job_api::JobMessage& message = event.message_response();
    if (ending.all_messages.size() > kMostKept) ending.all_messages.erase(0, kMostKept / 2);
    ending.all_messages += message.message_text() + "\n";
    if (message.importance() == job_api::JobMessage::JOB_MESSAGE_ERROR) ending.last_error = message.message_text();
    const bool is_warning = message.importance() == job_api::JobMessage::JOB_MESSAGE_WARNING;
    log(is_warning ? LogLevel::kWarning : LogLevel::kInfo, message.message_text());
  }
  const grpc::Status status = stream->Finish();
  if (ending.state != JobState::kRunning || stop.stop_requested()) return ending;
  ending.state = state_of(call(channel_, &JobStub::GetState, about<job_api::GetJobStateRequest>(job),
                               fmt::format("follow job {}, which may still be running, at {}", job, endpoint_))
                              .state());
  if (ending.last_error.empty()) ending.last_error = status.error_message();
  return ending;
}

MetricResults JobServer::metrics(const std::string& job) const {
  const auto results =
      call(channel_, &JobStub::GetJobMetrics, about<job_api::GetJobMetricsRequest>(job), "fetch the job's metrics")
          .metrics();
  return portable::user_metrics_of(results.committed().empty() ? results.attempted() : results.committed());
}

void JobServer::cancel(const std::string& job) const {
  call(channel_, &JobStub::Cancel, about<job_api::CancelJobRequest>(job), "cancel job " + job);
}

void JobServer::drain(const std::string& job) const {
  call(channel_, &JobStub::Drain, about<job_api::DrainJobRequest>(job), "drain job " + job);
}

}  // namespace millrace::submit
