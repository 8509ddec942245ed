#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::cloud {

struct HttpRequest {
  std::string method;
  std::string url;
  std::vector<std::string> headers{};
  std::string_view body{};
};

struct HttpReply {
  int status = 0;                                ///< It is 0 if no reply came, and the body then says why.
  std::map<std::string, std::string> headers{};  ///< The names are in lower case.
  std::string body{};
};

/// Makes one attempt, on a connection that an earlier one may have left open. Thread-safe.
HttpReply send_http(const HttpRequest& request);

std::string url_escaped(std::string_view text);

}  // namespace millrace::cloud
