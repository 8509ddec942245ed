#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "millrace/base/retry.h"
#include "millrace/http.h"

namespace millrace::http::internal {

/// A request that has been handed to the client's thread.
struct Call {
  Request request;
  std::unique_ptr<Handler> handler;
  SteadyClock::time_point deadline;
  std::uint64_t id = 0;

  /// Tells the handler, with the request's name before the cause.
  void fail(Fault fault, std::string_view cause) const;
};

/// Returns null if there is no header of that name, in any case.
const Header* find_header(const std::vector<Header>& headers, std::string_view name);

bool uses_tls(const Request& request);

/// These throw `std::invalid_argument` for text that would change the meaning of a request. They never quote it.
void check_headers(const std::vector<Header>& headers);
void check_request(const Request& request);

}  // namespace millrace::http::internal
