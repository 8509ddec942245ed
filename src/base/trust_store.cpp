#include "base/trust_store.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/environment.h"
#include "base/loaded_libraries.h"
#include "millrace/base/error.h"

namespace millrace::detail {
namespace {

constexpr std::array kSystemBundles{
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Alpine and Arch.
    "/etc/pki/tls/certs/ca-bundle.crt",                   // Amazon Linux and Red Hat.
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora.
    "/etc/ssl/ca-bundle.pem",                             // SUSE.
    "/etc/ssl/cert.pem",
};

bool is_readable_file(const std::string& path) {
  std::error_code unknown;
  return ::access(path.c_str(), R_OK) == 0 && std::filesystem::is_regular_file(path, unknown);
}

std::string bundle_named_by(const char* variable) {
  std::string path = environment_variable(variable);
  if (path.empty() || is_readable_file(path)) return path;
  throw FatalError(
      fmt::format("{} names {}, which is not a file that can be read; give it a PEM file of certificates, or unset it",
                  variable, path));
}

/// OpenSSL looks only at names such as 5ad8a5d6.0.
bool is_hashed_name(const std::filesystem::path& path) {
  constexpr std::size_t kHashDigits = 8;
  const std::string name = path.filename();
  return name.find_first_not_of("0123456789abcdef") == kHashDigits && name[kHashDigits] == '.' &&
         name.find_first_not_of("0123456789", kHashDigits + 1) == std::string::npos;
}

}  // namespace

std::string TrustStore::as_pem() const {
  std::string pem;
  const auto add = [&pem](const std::filesystem::path& path) {
    std::ostringstream contents;
    contents << std::ifstream(path).rdbuf();
    pem += contents.str() + "\n";
  };
  if (!file.empty()) add(file);
  std::istringstream list(folders);
  for (std::string folder; std::getline(list, folder, ':');) {
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
      if (is_hashed_name(entry.path())) add(entry.path());
    }
  }
  return pem;
}

std::string TrustStore::advice() const {
  if (file.empty() && folders.empty())
    return fmt::format("this machine has no certificates; install ca-certificates, or name a PEM file in {}", variable);
  return fmt::format("the trusted authorities are those in {}{}{}; to trust others, name their PEM file in {}", file,
                     file.empty() || folders.empty() ? "" : " and ", folders, variable);
}

TrustStore find_trust_store(const char* own_variable) {
  if (own_variable != nullptr && !environment_variable(own_variable).empty())
    return {.file = bundle_named_by(own_variable), .variable = own_variable};
  const std::string folders = environment_variable("SSL_CERT_DIR");
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}) {
    const std::string file = bundle_named_by(variable);
    if (!file.empty()) return {.file = file, .folders = folders, .variable = variable};
  }
  const auto* const bundle = std::ranges::find_if(kSystemBundles, is_readable_file);
  if (bundle != kSystemBundles.end()) return {.file = *bundle, .folders = folders};
  // The copy that came with the program is the last resort, since nothing keeps it up to date.
  return {.file = find_beside_library("libssl.", "../ssl/cacert.pem"), .folders = folders};
}

}  // namespace millrace::detail
