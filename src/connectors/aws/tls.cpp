#include "connectors/aws/tls.h"

#include <fmt/format.h>

namespace millrace::aws {

detail::TrustStore trusted_by_aws() { return detail::find_trust_store("AWS_CA_BUNDLE"); }

void use_trust_store(CURL* handle, const detail::TrustStore& store) {
  if (store.file.empty() && store.folders.empty()) return;
  // Null takes away the path that was compiled in.
  const char* const file = store.file.empty() ? nullptr : store.file.c_str();
  const char* const folders = store.folders.empty() ? nullptr : store.folders.c_str();
  curl_easy_setopt(handle, CURLOPT_CAINFO, file);
  curl_easy_setopt(handle, CURLOPT_CAPATH, folders);
  curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, file);
  curl_easy_setopt(handle, CURLOPT_PROXY_CAPATH, folders);
}

std::string explain_no_reply(const std::string& message) {
  for (const int code : {CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CACERT_BADFILE}) {
    if (message.find(fmt::format("curlCode: {},", code)) != std::string::npos)
      return fmt::format("{} ({})", message, trusted_by_aws().advice());
  }
  return message;
}

}  // namespace millrace::aws
