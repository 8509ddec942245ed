#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "connectors/aws/endpoint.h"
#include "millrace/aws/credentials.h"
#include "millrace/base/retry.h"
#include "millrace/base/time.h"

namespace millrace::aws {

class Identity;

struct Request {
  std::map<std::string, std::string> headers;
  std::string body;
};

struct Reply {
  int status = 0;
  std::string body{};

  /// By the service's clock, the request was served no earlier than this, and the reply came no earlier than `date`.
  Timestamp served_after{};
  Timestamp date{};
};

/// Reads a reply's Date header. If that is missing or garbled, this machine's clock stands in.
Timestamp parse_reply_date(const std::string& header);

/// Signs requests and sends them to one service. Thread-safe.
class Transport {
 public:
  /// `service` is the name that signatures use.
  Transport(const std::string& service, Endpoint endpoint, const Credentials& credentials);
  ~Transport();

  /// Makes one attempt, and reuses the memory of `reply`. A refusal that this machine's clock explains does not count:
  /// the request is signed again by the service's clock. Throws `Error` if there are no credentials or no reply.
  void send(const Request& request, Reply& reply, const Until& until) const;

  /// Adds a signature to a request that another client is to send. Throws `Error` if there are no credentials.
  Request sign(Request request, const Until& until) const;

  /// The start of a service's message, without the credentials that it may quote.
  std::string quote(std::string_view message) const;

  const Endpoint& endpoint() const { return endpoint_; }

 private:
  struct Parts;

  void send_once(const Request& request, Reply& reply, const Until& until) const;

  Endpoint endpoint_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace millrace::aws
