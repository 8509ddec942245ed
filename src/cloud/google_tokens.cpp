#include "cloud/google_tokens.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <utility>

#include "base/environment.h"
#include "cloud/object_store.h"
#include "cloud/retries.h"
#include "millrace/base/clock.h"
#include "millrace/base/time.h"

namespace millrace::cloud {
namespace {

bool is_on_google_cloud() {
  std::string product;
  std::ifstream("/sys/class/dmi/id/product_name") >> product;
  return product == "Google" || !detail::environment_variable("K_SERVICE").empty() ||
         !detail::environment_variable("CLOUD_RUN_JOB").empty();
}

std::string sign_rs256(const std::string& text, const std::string& pem) {
  const std::unique_ptr<BIO, int (*)(BIO*)> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::size_t size = key ? static_cast<std::size_t>(EVP_PKEY_get_size(key.get())) : 0;
  std::string signature(size, '\0');
  if (!key || EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1)
    throw FatalError("the service account's private key cannot sign");
  return signature.substr(0, size);
}

}  // namespace

GoogleTokens::GoogleTokens(std::string credentials_file, bool is_for_google) : source_(std::move(credentials_file)) {
  if (source_.empty()) source_ = detail::environment_variable("GOOGLE_APPLICATION_CREDENTIALS");
  const std::string login =
      detail::environment_variable("HOME") + "/.config/gcloud/application_default_credentials.json";
  if (std::error_code unreadable; source_.empty() && is_for_google && std::filesystem::exists(login, unreadable))
    source_ = login;
  if (source_.empty()) {
    metadata_host_ = detail::environment_variable("GCE_METADATA_HOST");
    if (metadata_host_.empty() && is_for_google && is_on_google_cloud()) metadata_host_ = "metadata.google.internal";
    source_ = metadata_host_;
    return;
  }
  // With no exception, whose message would quote the file.
  credentials_ = nlohmann::json::parse(std::ifstream(source_), nullptr, false);
  const std::string type = credentials_.is_object() ? credentials_.value("type", "") : "";
  if (type != "service_account" && type != "authorized_user")
    throw FatalError(fmt::format("{} is missing, or is neither a service account's key nor gcloud's login", source_));
}

std::string GoogleTokens::current() {
  const std::scoped_lock lock(mutex_);
  if (source_.empty() || std::chrono::steady_clock::now() < renew_at_) return token_;
  for (Retries retries("get a token with", source_, has_answered_);;) {
    const HttpReply reply = ask();
    const auto answer = nlohmann::json::parse(reply.body, nullptr, false);
    if (reply.status == 200 && answer.contains("access_token")) {
      has_answered_ = true;
      renew_at_ = std::chrono::steady_clock::now() + std::chrono::seconds(answer.value("expires_in", 0) / 2);
      return token_ = answer.at("access_token");
    }
    // A machine may have no account, and can still read what is public.
    if (reply.status == 404 && !metadata_host_.empty()) return source_.clear(), "";
    try {
      retries.after(reply.status, reply.status == 0          ? reply.body
                                  : answer.contains("error") ? answer.at("error").dump()
                                                             : "");
    } catch (const Interrupted&) {
      throw;
    } catch (const std::runtime_error& error) {
      throw FatalError(error.what());
    }
  }
}

HttpReply GoogleTokens::ask() const {
  if (!metadata_host_.empty())
    return send_http(
        {"GET",
         fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token", metadata_host_),
         {"Metadata-Flavor: Google"}});
  const std::string url = credentials_.value("token_uri", "https://oauth2.googleapis.com/token");
  std::string form = "grant_type=";
  if (credentials_.at("type") == "service_account") {
    form += url_escaped("urn:ietf:params:oauth:grant-type:jwt-bearer") + "&assertion=" + signed_claim(url);
  } else {
    form += "refresh_token";
    for (const char* name : {"client_id", "client_secret", "refresh_token"})
      form += fmt::format("&{}={}", name, url_escaped(credentials_.value(name, "")));
  }
  return send_http({"POST", url, {}, form});
}

std::string GoogleTokens::signed_claim(const std::string& audience) const {
  const std::int64_t now = std::chrono::floor<std::chrono::seconds>(system_time()).time_since_epoch().count();
  const nlohmann::json claim{{"iss", credentials_.value("client_email", "")},
                             {"scope", "https://www.googleapis.com/auth/devstorage.read_write"},
                             {"aud", audience},
                             {"iat", now},
                             {"exp", now + 3'600}};
  const std::string text =
      absl::WebSafeBase64Escape(R"({"alg":"RS256","typ":"JWT"})") + "." + absl::WebSafeBase64Escape(claim.dump());
  return text + "." + absl::WebSafeBase64Escape(sign_rs256(text, credentials_.value("private_key", "")));
}

}  // namespace millrace::cloud
