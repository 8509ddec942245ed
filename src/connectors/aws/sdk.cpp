#include "connectors/aws/sdk.h"

#include <absl/strings/match.h>
#include <aws/core/Aws.h>
#include <aws/core/client/ClientConfiguration.h>

#include "connectors/aws/interruptible_client.h"
#include "connectors/aws/tls.h"
#include "millrace/base/mutex.h"

namespace millrace::aws {

std::shared_ptr<const void> hold_sdk() {
  // The mutex guards the SDK's own count of these calls, which not every version keeps under a lock.
  static detail::Mutex mutex;
  const detail::Lock lock(mutex);
  auto options = std::make_unique<Aws::SDKOptions>();
  // Only some credential providers use this, and by default it has a thread for every other core.
  options->ioOptions.clientBootstrap_create_fn = [] {
    Aws::Crt::Io::EventLoopGroup loop(1);
    Aws::Crt::Io::DefaultHostResolver resolver(loop, 8, 30);
    auto bootstrap = std::make_shared<Aws::Crt::Io::ClientBootstrap>(loop, resolver);
    bootstrap->EnableBlockingShutdown();
    return bootstrap;
  };
  options->httpOptions.httpClientFactory_create_fn = InterruptibleClient::make_factory;
  Aws::InitAPI(*options);
  return {options.release(), [](const Aws::SDKOptions* held) {
            const std::unique_ptr<const Aws::SDKOptions> owner(held);
            const detail::Lock shutting_down(mutex);
            Aws::ShutdownAPI(*held);
          }};
}

void configure_connections(const Endpoint& endpoint, Aws::Client::ClientConfiguration& configuration) {
  const std::string region = endpoint.region.empty() ? named_region() : endpoint.region;
  if (!region.empty()) configuration.region = region;
  configuration.maxConnections = 1024;  // They are made as threads need them.
  configuration.connectTimeoutMs = 3'000;
  configuration.requestTimeoutMs = 10'000;  // This limits silence, and not the whole request.
  configuration.disableExpectHeader = true;
  configuration.followRedirects = Aws::Client::FollowRedirectsPolicy::NEVER;
  configuration.version = Aws::Http::Version::HTTP_VERSION_1_1;
  configuration.allowSystemProxy = !endpoint.is_loopback;
  // The client finds this itself, but cannot report a variable that names no file.
  if (absl::StartsWithIgnoreCase(endpoint.url, "https:")) configuration.caFile = trusted_by_aws().file;
}

}  // namespace millrace::aws
