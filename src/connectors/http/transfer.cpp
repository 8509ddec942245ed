#include "connectors/http/transfer.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <system_error>
#include <utility>

namespace millrace::http::internal {

Transfer::Transfer(const ClientOptions& options, const ConnectionPool& pool) : options_(options) {
  if (!handle_) throw std::bad_alloc();
  curl_easy_setopt(get(), CURLOPT_PRIVATE, this);
  curl_easy_setopt(get(), CURLOPT_SHARE, pool.get());
  curl_easy_setopt(get(), CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(get(), CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(get(), CURLOPT_USERAGENT, "millrace");
  curl_easy_setopt(get(), CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(options.connect_timeout.count()));
  curl_easy_setopt(get(), CURLOPT_ERRORBUFFER, details_.data());
  curl_easy_setopt(get(), CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(get(), CURLOPT_WRITEDATA, this);
}

Transfer& Transfer::of(CURL* handle) {
  char* self = nullptr;
  curl_easy_getinfo(handle, CURLINFO_PRIVATE, &self);
  return *reinterpret_cast<Transfer*>(self);
}

void Transfer::begin(Call call) {
  call_ = std::move(call);
  // To libcurl, 0 means no limit.
  const Duration time_left = std::max(std::chrono::ceil<Duration>(call_.deadline - SteadyClock::now()), Duration(1));
  curl_easy_setopt(get(), CURLOPT_TIMEOUT_MS, static_cast<long>(time_left.count()));
  // If a URL is too long to be taken, the previous call's must not stand.
  if (curl_easy_setopt(get(), CURLOPT_URL, call_.request.url.c_str()) != CURLE_OK)
    curl_easy_setopt(get(), CURLOPT_URL, nullptr);
  set_method_and_body();
  set_headers();
  if (!trusted_ && uses_tls(call_.request)) set_trust_store();
}

void Transfer::set_method_and_body() {
  const Request& request = call_.request;
  curl_easy_setopt(get(), CURLOPT_HTTPGET, 1L);  // This undoes what the previous call set.
  if (request.method == "HEAD") {
    curl_easy_setopt(get(), CURLOPT_NOBODY, 1L);
  } else if (!request.body.empty() || request.method == "POST" || request.method == "PUT" ||
             request.method == "PATCH") {
    curl_easy_setopt(get(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(get(), CURLOPT_POSTFIELDS, request.body.data());
  }
  curl_easy_setopt(get(), CURLOPT_CUSTOMREQUEST, request.method.c_str());
}

void Transfer::set_headers() {
  headers_.reset();
  const auto add = [this](const Header& header) {
    // libcurl drops a header with nothing after its colon, and takes a semicolon to mean an empty value.
    const bool is_blank = header.value.find_first_not_of(" \t") == std::string::npos;
    add_header(is_blank ? header.name + ";" : header.name + ": " + header.value);
  };
  const std::vector<Header>& own = call_.request.headers;
  for (const Header& header : own) add(header);
  for (const Header& header : options_.headers) {
    if (find_header(own, header.name) == nullptr) add(header);
  }
  if (call_.request.method != "GET" || !call_.request.body.empty()) {
    // libcurl would otherwise call the body a form, and wait for leave to send a large one.
    add_header("Content-Type:");
    add_header("Expect:");
  }
  curl_easy_setopt(get(), CURLOPT_HTTPHEADER, headers_.get());
}

void Transfer::add_header(const std::string& line) {
  curl_slist* const list = curl_slist_append(headers_.get(), line.c_str());
  if (list == nullptr) throw std::bad_alloc();
  if (!headers_) headers_.reset(list);
}

void Transfer::set_trust_store() {
  const detail::TrustStore& store = trusted_.emplace(detail::find_trust_store());
  if (store.file.empty() && store.folders.empty()) return;
  // Null takes away the path that was compiled in.
  for (const CURLoption option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO})
    curl_easy_setopt(get(), option, store.file.empty() ? nullptr : store.file.c_str());
  for (const CURLoption option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH})
    curl_easy_setopt(get(), option, store.folders.empty() ? nullptr : store.folders.c_str());
}

std::size_t Transfer::receive(char* bytes, std::size_t, std::size_t count, void* self) {
  Transfer& transfer = *static_cast<Transfer*>(self);
  if (transfer.body_.size() + count > transfer.options_.largest_response.bytes) return 0;
  transfer.body_.append(bytes, count);
  return count;
}

void Transfer::finish(CURLcode result) {
  const Call call = std::move(call_);
  Response response{.body = std::exchange(body_, {})};
  if (result != CURLE_OK) {
    const bool would_recur = result == CURLE_URL_MALFORMAT || result == CURLE_WRITE_ERROR || result == CURLE_TOO_LARGE;
    call.fail(would_recur ? Fault::kRequest : Fault::kService, explain(result));
    return;
  }
  long status = 0;
  curl_easy_getinfo(get(), CURLINFO_RESPONSE_CODE, &status);
  response.status = static_cast<int>(status);
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(get(), CURLH_HEADER, -1, header)) != nullptr;)
    response.headers.push_back({header->name, header->value});
  call.handler->on_response(call.request, std::move(response));
}

void Transfer::abandon(std::string_view cause) {
  const Call call = std::move(call_);
  body_ = std::string();
  call.fail(Fault::kService, cause);
}

/// libcurl's details are shown only where they cannot quote a URL, such as a proxy's with its password.
std::string Transfer::explain(CURLcode result) const {
  if (result == CURLE_WRITE_ERROR)
    return fmt::format("the response is over the client's largest_response, {} bytes", options_.largest_response.bytes);
  if (result == CURLE_OPERATION_TIMEDOUT) return fmt::format("timed out ({})", details_.data());
  if (trusted_ && (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE))
    return fmt::format("{} ({})", details_.data(), trusted_->advice());
  long error = 0;
  curl_easy_getinfo(get(), CURLINFO_OS_ERRNO, &error);
  if (result != CURLE_COULDNT_CONNECT || error == 0) return curl_easy_strerror(result);
  return fmt::format("cannot connect: {}", std::generic_category().message(static_cast<int>(error)));
}

}  // namespace millrace::http::internal
