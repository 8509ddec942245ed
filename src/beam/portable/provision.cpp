#include "beam/portable/provision.h"

#include "beam/portable/rpc.h"
#include "org/apache/beam/model/fn_execution/v1/beam_provision_api.grpc.pb.h"

namespace millrace::portable {

fn_api::ProvisionInfo provision(WorkerAddress& address) {
  fn_api::GetProvisionInfoResponse response;
  require_ok(fn_api::ProvisionService::Stub(open_channel(address.provision))
                 .GetProvisionInfo(worker_context(address.id).get(), {}, &response),
             "reach the runner at " + address.provision);
  const fn_api::ProvisionInfo& info = response.info();
  if (!info.control_endpoint().url().empty()) address.control = info.control_endpoint().url();
  if (!info.logging_endpoint().url().empty()) address.logging = info.logging_endpoint().url();
  if (!info.artifact_endpoint().url().empty()) address.artifacts = info.artifact_endpoint().url();
  return info;
}

}  // namespace millrace::portable
