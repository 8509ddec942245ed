#include "beam/portable/failed_worker.h"

#include <optional>

#include "beam/portable/beam.h"
#include "beam/portable/error_text.h"
#include "beam/portable/stream.h"
#include "millrace/base/log.h"
#include "org/apache/beam/model/fn_execution/v1/beam_fn_api.grpc.pb.h"

namespace millrace::portable {
namespace {

using DataStream = Stream<fn_api::Elements, fn_api::Elements>;

/// Flink and Spark read no answer about a bundle until its worker has opened the stream for its data.
void open_data_stream(const WorkerAddress& address, const std::string& descriptor_id, std::optional<DataStream>& data) {
  fn_api::GetProcessBundleDescriptorRequest request;
  request.set_process_bundle_descriptor_id(descriptor_id);
  fn_api::ProcessBundleDescriptor descriptor;
  const grpc::Status status = fn_api::BeamFnControl::Stub(open_channel(address.control))
                                  .GetProcessBundleDescriptor(worker_context(address.id).get(), request, &descriptor);
  if (!status.ok()) return;
  for (const auto& [id, transform] : descriptor.transforms()) {
    fn_api::RemoteGrpcPort port;
    if (transform.spec().urn() != "beam:runner:source:v1" || !port.ParseFromString(transform.spec().payload()))
      continue;
    data.emplace(port.api_service_descriptor().url(), address.id, &fn_api::BeamFnData::Stub::Data);
  }
}

}  // namespace

void stand_in_for_failed_worker(const WorkerAddress& address, const std::string& cause, const std::stop_token& stop) {
  const PipelineError error({.cause = "a worker cannot start: " + cause});
  log(LogLevel::kError, error.what());
  if (address.control.empty()) return;
  Stream control(address.control, address.id, &fn_api::BeamFnControl::Stub::Control);
  const std::stop_callback on_stop(stop, [&control] { control.cancel(); });
  std::optional<DataStream> data;
  for (fn_api::InstructionRequest request; control.read(request);) {
    if (request.has_process_bundle() && !data)
      open_data_stream(address, request.process_bundle().process_bundle_descriptor_id(), data);
    fn_api::InstructionResponse response;
    response.set_instruction_id(request.instruction_id());
    response.set_error(error_text(error));
    control.write(response);
  }
}

}  // namespace millrace::portable
