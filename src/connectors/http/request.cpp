#include "connectors/http/request.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace millrace::http {
namespace {

char to_lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }

bool equals_in_any_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, to_lower, to_lower);
}

bool has_prefix(std::string_view url, std::string_view prefix) {
  return equals_in_any_case(url.substr(0, prefix.size()), prefix);
}

bool is_alphanumeric_or(std::string_view others, char byte) {
  const bool is_letter = to_lower(byte) >= 'a' && to_lower(byte) <= 'z';
  return is_letter || (byte >= '0' && byte <= '9') || others.find(byte) != std::string_view::npos;
}

/// A token is what RFC 9110 allows as a method or a header's name.
bool is_token(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](char byte) { return is_alphanumeric_or("!#$%&'*+-.^_`|~", byte); });
}

}  // namespace

std::optional<std::string_view> Response::header(std::string_view name) const {
  const Header* found = internal::find_header(headers, name);
  if (found == nullptr) return std::nullopt;
  return found->value;
}

std::string escape(std::string_view text) {
  // As segments of a path, these two would name a folder.
  const std::string_view unreserved = text == "." || text == ".." ? "" : "-._~";
  std::string escaped;
  for (const char byte : text) {
    if (is_alphanumeric_or(unreserved, byte)) {
      escaped += byte;
    } else {
      fmt::format_to(std::back_inserter(escaped), "%{:02X}", static_cast<unsigned char>(byte));
    }
  }
  return escaped;
}

std::string describe(const Request& request) {
  constexpr std::size_t kLongestUrl = 200;
  const std::string_view method = is_token(request.method) ? std::string_view(request.method) : "a request for";
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  char* text = nullptr;
  if (curl_url_set(url.get(), CURLUPART_URL, request.url.c_str(), CURLU_PATH_AS_IS) == CURLUE_OK) {
    for (const CURLUPart part :
         {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_OPTIONS, CURLUPART_QUERY, CURLUPART_FRAGMENT})
      curl_url_set(url.get(), part, nullptr, 0);
    curl_url_get(url.get(), CURLUPART_URL, &text, 0);
  }
  const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
  // Nothing says which part of a malformed URL is secret.
  return fmt::format("{} {}", method, std::string_view(owned ? text : "(a malformed URL)").substr(0, kLongestUrl));
}

namespace internal {

void Call::fail(Fault fault, std::string_view cause) const {
  handler->on_failure(fault, fmt::format("{}: {}", describe(request), cause));
}

void report_status(const Request& request, int status, Handler& handler) {
  const bool refuses_credentials = status == 401 || status == 403 || status == 407;
  const bool may_pass = refuses_credentials || status == 408 || status == 429 || status >= 500;
  std::string_view advice;
  if (refuses_credentials) advice = "; check the credentials";
  if (status / 100 == 3) advice = "; redirects are not followed, so give the URL that it leads to";
  // The body is left out, since services often quote the request in it.
  handler.on_failure(may_pass ? Fault::kService : Fault::kRequest,
                     fmt::format("{}: HTTP {}{}", describe(request), status, advice));
}

void report_parse_error(const Request& request, Handler& handler) {
  handler.on_failure(Fault::kRequest, fmt::format("{}: cannot parse the response: {}", describe(request),
                                                  detail::current_exception_message()));
}

const Header* find_header(const std::vector<Header>& headers, std::string_view name) {
  for (const Header& header : headers) {
    if (equals_in_any_case(header.name, name)) return &header;
  }
  return nullptr;
}

bool uses_tls(const Request& request) { return has_prefix(request.url, "https://"); }

void check_headers(const std::vector<Header>& headers) {
  constexpr std::string_view kForbidden("\r\n\0", 3);
  for (std::size_t index = 0; index < headers.size(); ++index) {
    if (!is_token(headers[index].name))
      throw std::invalid_argument(
          fmt::format("the name of header {} is empty or has a forbidden character", index + 1));
    if (headers[index].value.find_first_of(kForbidden) != std::string::npos)
      throw std::invalid_argument(fmt::format("the value of header {} has a line break or a NUL", index + 1));
  }
}

void check_request(const Request& request) {
  if (!is_token(request.method)) throw std::invalid_argument("the method is empty or has a forbidden character");
  if (!has_prefix(request.url, "http://") && !uses_tls(request))
    throw std::invalid_argument("the URL must start with http:// or https://");
  if (std::ranges::any_of(request.url, [](unsigned char byte) { return byte <= ' ' || byte == 0x7f; }))
    throw std::invalid_argument("the URL has a space or a control character; pass its parts through http::escape");
  if (request.method == "HEAD" && !request.body.empty()) throw std::invalid_argument("this method takes no body");
  check_headers(request.headers);
}

}  // namespace internal
}  // namespace millrace::http
