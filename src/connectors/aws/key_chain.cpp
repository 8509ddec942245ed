#include "connectors/aws/key_chain.h"

#include <aws/core/auth/AWSCredentialsProviderChain.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/environment.h"

namespace millrace::aws {
namespace {

/// ECS and EKS set these, and may start a container before what they point to is ready.
bool are_keys_promised() {
  constexpr std::array kVariables{"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                                  "AWS_WEB_IDENTITY_TOKEN_FILE"};
  return std::ranges::any_of(kVariables, [](const char* name) { return !detail::environment_variable(name).empty(); });
}

}  // namespace

void KeyChain::search() {
  if (!chain_) chain_ = std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>();
  Aws::Auth::AWSCredentials found = chain_->GetAWSCredentials();
  if (found.IsEmpty()) {
    ask_at_ = SteadyClock::now() + std::chrono::seconds(10);
  } else {
    keys_ = std::move(found);
  }
}

Aws::Auth::AWSCredentials KeyChain::GetAWSCredentials() {
  const detail::Lock lock(mutex_);
  if (!chain_ || (!keys_.IsEmpty() && SteadyClock::now() >= ask_at_)) search();
  return keys_;
}

bool KeyChain::renew(const Aws::Auth::AWSCredentials& refused, const Until& until) {
  const detail::Lock lock(mutex_);
  const auto has_others = [&]() MILLRACE_REQUIRES(mutex_) {
    return keys_.GetAWSAccessKeyId() != refused.GetAWSAccessKeyId() ||
           keys_.GetAWSSecretKey() != refused.GetAWSSecretKey() || keys_.GetSessionToken() != refused.GetSessionToken();
  };
  if (has_others() || SteadyClock::now() < renew_at_) return has_others();
  Backoff backoff({.attempts = refused.IsEmpty() && are_keys_promised() ? RetryPolicy::kNoLimit : 2,
                   .first_delay = Duration(500),
                   .longest_delay = std::chrono::seconds(2),
                   .give_up_after = std::chrono::seconds(30)});
  while (true) {
    chain_.reset();  // A new one has nothing cached, and so reads a profile that was rewritten.
    search();
    if (has_others()) return true;
    const std::optional<Duration> delay = backoff.next_delay();
    if (!delay) break;
    until.sleep_for(*delay);
  }
  renew_at_ = SteadyClock::now() + std::chrono::seconds(5);
  return false;
}

}  // namespace millrace::aws
