#pragma once

#include <chrono>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

// The ways in which Google's credentials are exchanged for an access token, as Google's AIP-4110 to AIP-4117 describe
// them. Each function makes one try.
namespace millrace::cloud {

struct AccessToken {
  std::string text;
  std::chrono::seconds life;
};

/// No token was given. The message has no secret in it.
class TokenError : public std::runtime_error {
 public:
  TokenError(int status, const std::string& cause) : std::runtime_error(cause), status_(status) {}

  /// Returns the HTTP status, or 0 if no reply came.
  int status() const { return status_; }

 private:
  int status_;
};

/// Where `gcloud auth application-default login` leaves its credentials, whether or not it has.
std::string path_of_gcloud_login();

/// Throws `FatalError` if the file is missing, or is not JSON with a type.
nlohmann::json read_google_credentials(const std::string& path);

/// Throws `TokenError`.
AccessToken token_for_credentials(const nlohmann::json& credentials);

/// Gets a token for the account of the machine whose metadata server is at `host`. Throws `TokenError`.
AccessToken token_for_machine(const std::string& host);

}  // namespace millrace::cloud
