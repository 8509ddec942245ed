#include "connectors/cloud/google_credentials.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/time/time.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <fstream>
#include <map>
#include <memory>
#include <sstream>

#include "base/environment.h"
#include "connectors/aws/caller_identity.h"
#include "connectors/cloud/http.h"
#include "millrace/base/clock.h"
#include "millrace/base/error.h"

namespace millrace::cloud {
namespace {

using nlohmann::json;
using Form = std::map<std::string, std::string>;

constexpr const char* kStorageScope = "https://www.googleapis.com/auth/devstorage.read_write";

/// A token that is exchanged for another needs more than storage's scope.
constexpr const char* kPlatformScope = "https://www.googleapis.com/auth/cloud-platform";

constexpr const char* kTokenUrl = "https://oauth2.googleapis.com/token";

/// The status for credentials that are of no use, which trying again will not change.
constexpr int kUnusable = 400;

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
    throw TokenError(kUnusable, "the service account's private key cannot sign");
  return signature.substr(0, size);
}

/// Sends the request, and returns the body of a successful reply.
std::string ask_for(const HttpRequest& request) {
  HttpReply reply = send_http(request);
  if (reply.status == 200) return std::move(reply.body);
  if (reply.status == 0) throw TokenError(0, reply.body);
  const json fault = json::parse(reply.body, nullptr, false);
  std::string cause;
  for (const char* part : {"error", "error_description"}) {
    if (fault.contains(part)) cause += (cause.empty() ? "" : ": ") + fault.at(part).dump();
  }
  throw TokenError(reply.status, cause);
}

AccessToken parse_token(const std::string& body) {
  const json answer = json::parse(body, nullptr, false);
  if (!answer.contains("access_token")) throw TokenError(502, "the reply has no token");
  return {answer.at("access_token"), std::chrono::seconds(answer.value("expires_in", 3'600))};
}

AccessToken post_form(const std::string& url, const Form& form, std::vector<std::string> headers = {}) {
  std::string body;
  for (const auto& [name, value] : form)
    body += fmt::format("{}{}={}", body.empty() ? "" : "&", name, url_escaped(value));
  return parse_token(ask_for({"POST", url, std::move(headers), body}));
}

std::vector<std::string> client_authorization(const json& credentials) {
  if (!credentials.contains("client_id")) return {};
  return {"Authorization: Basic " +
          absl::Base64Escape(credentials.value("client_id", "") + ":" + credentials.value("client_secret", ""))};
}

AccessToken token_for_key(const json& key, const char* scope) {
  const std::string url = key.value("token_uri", kTokenUrl);
  const std::int64_t now = std::chrono::floor<std::chrono::seconds>(system_time()).time_since_epoch().count();
  const json claim{
      {"iss", key.value("client_email", "")}, {"scope", scope}, {"aud", url}, {"iat", now}, {"exp", now + 3'600}};
  const std::string text =
      absl::WebSafeBase64Escape(R"({"alg":"RS256","typ":"JWT"})") + "." + absl::WebSafeBase64Escape(claim.dump());
  const std::string signature = absl::WebSafeBase64Escape(sign_rs256(text, key.value("private_key", "")));
  return post_form(
      url, {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"}, {"assertion", text + "." + signature}});
}

AccessToken token_for_user(const json& login) {
  Form form{{"grant_type", "refresh_token"}};
  for (const char* name : {"client_id", "client_secret", "refresh_token"}) form[name] = login.value(name, "");
  return post_form(login.value("token_uri", kTokenUrl), form);
}

AccessToken token_for_workforce_user(const json& login) {
  return post_form(login.value("token_url", "https://sts.googleapis.com/v1/oauthtoken"),
                   {{"grant_type", "refresh_token"}, {"refresh_token", login.value("refresh_token", "")}},
                   client_authorization(login));
}

AccessToken impersonate(const json& credentials, const AccessToken& own, const char* scope) {
  const int lifetime = credentials.value("/service_account_impersonation/token_lifetime_seconds"_json_pointer, 3'600);
  json request{{"scope", {scope}}, {"lifetime", fmt::format("{}s", lifetime)}};
  if (!credentials.value("delegates", json()).empty()) request["delegates"] = credentials.at("delegates");
  const std::string body = request.dump();
  const json answer = json::parse(ask_for({"POST",
                                           credentials.at("service_account_impersonation_url"),
                                           {"Content-Type: application/json", "Authorization: Bearer " + own.text},
                                           body}),
                                  nullptr, false);
  if (!answer.contains("accessToken")) throw TokenError(502, "the reply has no token");
  return {answer.at("accessToken"), std::chrono::seconds(lifetime)};
}

/// A request that only the holder of AWS's keys could have signed, which Google sends on to AWS.
std::string proof_from_aws(const json& source, const std::string& audience) {
  const std::optional<aws::SignedRequest> request = aws::sign_caller_identity(
      source.at("regional_cred_verification_url"), {{"x-goog-cloud-target-resource", audience}});
  if (!request) throw TokenError(kUnusable, "no AWS credentials were found to exchange");
  json headers = json::array();
  for (const auto& [name, value] : request->headers)
    headers.push_back({{"key", name == "authorization" ? "Authorization" : name}, {"value", value}});
  return url_escaped(json{{"url", request->url}, {"method", "POST"}, {"headers", headers}}.dump());
}

/// What another provider has given this workload as proof of who it is. It is read each time, since it is rotated.
std::string proof_of_identity(const json& credentials) {
  const json& source = credentials.at("credential_source");
  if (source.value("environment_id", "") == "aws1") return proof_from_aws(source, credentials.at("audience"));
  std::string proof;
  if (source.contains("file")) {
    const std::string path = source.at("file");
    std::ostringstream contents;
    contents << std::ifstream(path).rdbuf();
    proof = absl::StripAsciiWhitespace(contents.str());
    if (proof.empty()) throw TokenError(0, fmt::format("{} is missing or empty", path));
  } else if (source.contains("url")) {
    HttpRequest request{"GET", source.at("url")};
    const Form headers = source.value("headers", Form());
    request.headers.reserve(headers.size());
    for (const auto& [name, value] : headers) request.headers.push_back(fmt::format("{}: {}", name, value));
    proof = ask_for(request);
  } else {
    throw TokenError(kUnusable, "its credential_source must be a file, a URL or AWS");
  }
  if (source.value("/format/type"_json_pointer, "text") != "json") return proof;
  return json::parse(proof).at(source.at("format").at("subject_token_field_name").get<std::string>());
}

AccessToken token_for_federated(const json& credentials, const char* scope) {
  const bool impersonates = credentials.contains("service_account_impersonation_url");
  Form form{{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
            {"audience", credentials.at("audience")},
            {"scope", impersonates ? kPlatformScope : scope},
            {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
            {"subject_token_type", credentials.at("subject_token_type")},
            {"subject_token", proof_of_identity(credentials)}};
  if (credentials.contains("workforce_pool_user_project") && !credentials.contains("client_id"))
    form["options"] = json{{"userProject", credentials.at("workforce_pool_user_project")}}.dump();
  const AccessToken token = post_form(credentials.value("token_url", "https://sts.googleapis.com/v1/token"), form,
                                      client_authorization(credentials));
  return impersonates ? impersonate(credentials, token, scope) : token;
}

AccessToken token_with_scope(const json& credentials, const char* scope) {
  const std::string type = credentials.at("type");
  if (type == "service_account") return token_for_key(credentials, scope);
  if (type == "authorized_user") return token_for_user(credentials);
  if (type == "external_account") return token_for_federated(credentials, scope);
  if (type == "external_account_authorized_user") return token_for_workforce_user(credentials);
  if (type == "impersonated_service_account")
    return impersonate(credentials, token_with_scope(credentials.at("source_credentials"), kPlatformScope), scope);
  throw TokenError(kUnusable, fmt::format("credentials of the type {:?} are not supported", type));
}

}  // namespace

std::string path_of_gcloud_login() {
  std::string folder = detail::environment_variable("CLOUDSDK_CONFIG");
  if (folder.empty()) folder = detail::environment_variable("HOME") + "/.config/gcloud";
  return folder + "/application_default_credentials.json";
}

json read_google_credentials(const std::string& path) {
  // The parser must not throw, since its message would quote the file.
  json credentials = json::parse(std::ifstream(path), nullptr, false);
  if (!credentials.contains("type"))
    throw FatalError(fmt::format("{} is missing, or is not a file of Google's credentials", path));
  return credentials;
}

AccessToken token_for_credentials(const json& credentials) {
  try {
    return token_with_scope(credentials, kStorageScope);
  } catch (const json::exception&) {
    // Its message is left out, since it may quote a secret.
    throw TokenError(kUnusable, "the credentials, or what they point to, lack a field or have one of the wrong type");
  }
}

AccessToken token_for_machine(const std::string& host) {
  const std::string url = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token", host);
  try {
    return parse_token(ask_for({"GET", url, {"Metadata-Flavor: Google"}}));
  } catch (const json::exception&) {
    throw TokenError(502, "the reply has no token");
  }
}

}  // namespace millrace::cloud
