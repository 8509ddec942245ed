#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <memory>
#include <string>
#include <string_view>

namespace millrace::portable {

inline bool is_loopback(std::string_view endpoint) {
  return endpoint.starts_with("localhost:") || endpoint.starts_with("127.0.0.1:");
}

/// The channel has no limit on a message's size.
std::shared_ptr<grpc::Channel> open_channel(const std::string& endpoint);

/// Every call that a worker makes needs such a context.
std::unique_ptr<grpc::ClientContext> worker_context(const std::string& worker_id);

/// Throws `std::runtime_error`, as "cannot ACTION: reason", unless the call succeeded.
void require_ok(const grpc::Status& status, std::string_view action);

}  // namespace millrace::portable
