#include "aws/sdk.h"

#include <aws/core/Aws.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/platform/Environment.h>

#include <mutex>

#include "aws/interruptible_client.h"

namespace millrace::aws {

std::shared_ptr<const void> hold_sdk() {
  // The SDK counts these calls itself, but not under a lock in every version.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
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
            const std::scoped_lock shutting_down(mutex);
            Aws::ShutdownAPI(*held);
          }};
}

std::string configured_region() {
  const auto sdk = hold_sdk();
  return Aws::Client::ClientConfiguration({.shouldDisableIMDS = true}).region;
}

void configure_connections(const Endpoint& endpoint, Aws::Client::ClientConfiguration& configuration) {
  if (!endpoint.region.empty()) configuration.region = endpoint.region;
  configuration.maxConnections = 1024;  // They are made as threads need them.
  configuration.connectTimeoutMs = 3'000;
  configuration.requestTimeoutMs = 10'000;  // Of silence.
  configuration.disableExpectHeader = true;
  configuration.followRedirects = Aws::Client::FollowRedirectsPolicy::NEVER;
  configuration.version = Aws::Http::Version::HTTP_VERSION_1_1;
  configuration.allowSystemProxy = !endpoint.is_loopback;
  configuration.caFile = Aws::Environment::GetEnv("AWS_CA_BUNDLE");
}

}  // namespace millrace::aws
