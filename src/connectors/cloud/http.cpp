#include "connectors/cloud/http.h"

#include <absl/strings/ascii.h>
#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <memory>
#include <new>

#include "connectors/aws/tls.h"
#include "millrace/base/mutex.h"
#include "millrace/base/retry.h"

namespace millrace::cloud {
namespace {

/// Handles keep their connections, and threads that read ahead are short-lived, so handles are pooled.
std::shared_ptr<CURL> borrow_handle() {
  struct Pool {
    CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
    detail::Mutex mutex;
    std::vector<CURL*> idle MILLRACE_GUARDED_BY(mutex);
  };
  static auto* const pool = new Pool;  // It is never destroyed, since the file systems are not.
  const detail::Lock lock(pool->mutex);
  CURL* handle = pool->idle.empty() ? curl_easy_init() : pool->idle.back();
  if (handle == nullptr) throw std::bad_alloc();
  if (!pool->idle.empty()) pool->idle.pop_back();
  return {handle, [](CURL* used) {
            curl_easy_reset(used);
            const detail::Lock returning(pool->mutex);
            pool->idle.push_back(used);
          }};
}

std::size_t append_to_string(char* bytes, std::size_t, std::size_t count, void* text) {
  static_cast<std::string*>(text)->append(bytes, count);
  return count;
}

}  // namespace

HttpReply send_http(const HttpRequest& request) {
  const std::shared_ptr<CURL> handle = borrow_handle();
  CURL* curl = handle.get();
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(curl_slist_append(nullptr, "Expect:"),
                                                                   curl_slist_free_all);
  for (const std::string& header : request.headers) curl_slist_append(headers.get(), header.c_str());
  HttpReply reply;
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (request.method == "POST" || request.method == "PUT") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  detail::TrustStore trusted;
  if (request.url.starts_with("http://")) {
    curl_easy_setopt(curl, CURLOPT_PROXY, "");  // Stand-ins and metadata are near.
  } else {
    trusted = detail::find_trust_store();
    aws::use_trust_store(curl, trusted);
  }
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 3L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 60L);
  const curl_xferinfo_callback should_abort = [](void*, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return Until().is_over() ? 1 : 0;
  };
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_abort);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_to_string);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  std::array<char, CURL_ERROR_SIZE> details{};
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, details.data());
  const CURLcode error = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  if (error == CURLE_PEER_FAILED_VERIFICATION || error == CURLE_SSL_CACERT_BADFILE)
    return {.body = fmt::format("{} ({})", details.data(), trusted.advice())};
  if (error != CURLE_OK) return {.body = curl_easy_strerror(error)};

  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;)
    reply.headers[absl::AsciiStrToLower(header->name)] = header->value;
  return reply;
}

std::string url_escaped(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

}  // namespace millrace::cloud
