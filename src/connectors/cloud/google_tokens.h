#pragma once

#include <atomic>
#include <string>

#include "connectors/cloud/google_credentials.h"
#include "millrace/base/mutex.h"
#include "millrace/base/retry.h"

namespace millrace::cloud {

/// Keeps an access token from Google's application default credentials: a named file, gcloud's login, or the machine's
/// own account. It renews the token at half its life, and goes on with the old one while that fails. Credentials that
/// are refused leave requests anonymous, which is enough for what is public. Thread-safe.
class GoogleTokens {
 public:
  /// Only credentials that were named are sent to an endpoint that is not Google's.
  GoogleTokens(std::string credentials_file, bool is_for_google);

  /// Returns the token, or an empty string if there is none. Throws `FatalError` if whoever gives tokens does not
  /// answer for long.
  std::string current();

  /// Asks for another token, because this one was refused, or is empty. Returns whether there is another now.
  bool renew(const std::string& refused);

  /// Returns the likely cause, for the message about a request that was refused all the same.
  std::string explain_refusal();

 private:
  struct Held {
    std::string token{};
    std::string fault{};  ///< Why the latest request for a token failed, if it did.
    SteadyClock::time_point renew_at{};
    SteadyClock::time_point expires_at{};
  };

  Held held();
  void hold(Held held);

  /// Asks for a token if it is time to, and returns the one that is then held.
  std::string renew_if_due() MILLRACE_REQUIRES(renewing_);

  /// With a token to fall back on, there is only one try.
  void fetch(bool has_usable_token) MILLRACE_REQUIRES(renewing_);

  std::string source_;  // A file or a metadata server, or empty if there are no credentials.
  bool is_file_ = true;
  std::atomic<bool> has_answered_ = false;

  detail::Mutex renewing_;  // It also lets only one thread at a time ask for a token.
  SteadyClock::time_point forced_at_ MILLRACE_GUARDED_BY(renewing_){};

  detail::Mutex mutex_;
  Held held_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::cloud
