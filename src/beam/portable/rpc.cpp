#include "beam/portable/rpc.h"

#include <fmt/format.h>
#include <grpcpp/create_channel.h>

#include <stdexcept>

namespace millrace::portable {

std::shared_ptr<grpc::Channel> open_channel(const std::string& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetMaxSendMessageSize(-1);
  // A runner is within the cluster, and a web proxy is for what is outside it.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Or one channel's failure to connect would make the next wait out its back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A runner puts a whole stack trace in a call's status.
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, 1 << 20);
  return grpc::CreateCustomChannel(endpoint, grpc::InsecureChannelCredentials(), arguments);
}

std::unique_ptr<grpc::ClientContext> worker_context(const std::string& worker_id) {
  auto context = std::make_unique<grpc::ClientContext>();
  context->AddMetadata("worker_id", worker_id);
  return context;
}

void require_ok(const grpc::Status& status, std::string_view action) {
  if (status.ok()) return;
  throw std::runtime_error(fmt::format("cannot {}: {} (gRPC status {})", action, status.error_message(),
                                       static_cast<int>(status.error_code())));
}

}  // namespace millrace::portable
