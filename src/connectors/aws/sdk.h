#pragma once

#include <chrono>
#include <memory>

#include "connectors/aws/endpoint.h"
#include "connectors/aws/settings.h"

namespace Aws::Client {
struct ClientConfiguration;
}

namespace millrace::aws {

/// Services refuse a signature whose time is 5 minutes out, or 15 for S3. As in the SDK, a refusal from a service whose
/// clock differs by this much is put down to that.
inline constexpr std::chrono::minutes kLeastSkew{4};

/// Keeps AWS's SDK initialised. It must outlive every object of the SDK's.
std::shared_ptr<const void> hold_sdk();

void configure_connections(const Endpoint& endpoint, Aws::Client::ClientConfiguration& configuration);

}  // namespace millrace::aws
