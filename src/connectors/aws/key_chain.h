#pragma once

#include <aws/core/auth/AWSCredentialsProvider.h>

#include <memory>

#include "millrace/base/mutex.h"
#include "millrace/base/retry.h"

namespace millrace::aws {

/// AWS's default chain of credential providers, made to bear with a source that does not always answer. The SDK must
/// be held while it lives. Thread-safe.
class KeyChain final : public Aws::Auth::AWSCredentialsProvider {
 public:
  /// While the chain finds nothing, these are the last keys that it found, which may well still work. If it has never
  /// found any, only `renew` searches again, since a search for what is not there takes seconds.
  Aws::Auth::AWSCredentials GetAWSCredentials() override;

  /// Searches afresh, because these keys were refused, or are empty. Returns whether there are others now.
  bool renew(const Aws::Auth::AWSCredentials& refused, const Until& until);

 private:
  void search() MILLRACE_REQUIRES(mutex_);

  detail::Mutex mutex_;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> chain_ MILLRACE_GUARDED_BY(mutex_);
  Aws::Auth::AWSCredentials keys_ MILLRACE_GUARDED_BY(mutex_);

  // After an empty answer, the chain is left alone until then.
  SteadyClock::time_point ask_at_ MILLRACE_GUARDED_BY(mutex_){};

  // Threads that were refused together share one vain search.
  SteadyClock::time_point renew_at_ MILLRACE_GUARDED_BY(mutex_){};
};

}  // namespace millrace::aws
