#pragma once

#include <string>

#include "millrace/options/flags.h"

namespace millrace::aws {

/// The identity that signs requests. By default it is the one that AWS's chain finds: the environment, a profile, or
/// the container's or the machine's role. None of this is stored, logged or sent to a runner.
struct Credentials {
  std::string access_key_id{};
  std::string secret_access_key{};
  std::string session_token{};

  /// If set, the identity above assumes this role, and renews it as it expires.
  std::string role_arn{};
  std::string role_session_name = "millrace";
  std::string external_id{};
  std::string sts_endpoint_url{};

  /// Adds an option for each field. Those that are not public are secret.
  void declare(Flags& flags);
};

}  // namespace millrace::aws
