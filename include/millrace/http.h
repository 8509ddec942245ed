#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/base/byte_size.h"
#include "millrace/base/completion.h"
#include "millrace/base/error.h"
#include "millrace/base/meta.h"
#include "millrace/base/time.h"

// This header calls HTTP services, for programs that link Millrace::http.
namespace millrace::http {

/// One header of a request or a response.
struct Header {
  std::string name;
  std::string value;
};

/// What a client sends.
struct Request {
  std::string method = "GET";
  std::string url{};  ///< It starts with http:// or https://. Pass any text that goes into it through `escape`.
  std::vector<Header> headers{};
  std::string body{};
};

/// What a server has answered.
struct Response {
  int status = 0;
  std::vector<Header> headers{};
  std::string body{};

  /// Returns the value of the first header with this name, in any case.
  std::optional<std::string_view> header(std::string_view name) const;
};

/// The settings of an `http::Client`.
struct ClientOptions {
  std::vector<Header> headers{};  ///< Every request has these, unless it has its own of the same name.
  Duration timeout{30'000};       ///< This covers a whole call, from `send` to the last byte of the response.
  Duration connect_timeout{5'000};
  ByteSize largest_response = MiB(64);
};

/// A request got no whole response, and may get one if it is sent again.
class TransportError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Percent-encodes text, so that it is one segment of a URL's path, or one name or value of its query.
std::string escape(std::string_view text);

/// Names a request for an error message, as "GET https://host/path". It leaves out credentials and the query.
std::string describe(const Request& request);

namespace internal {

enum class Fault : std::uint8_t {
  kService,  ///< The same request may succeed later.
  kRequest,  ///< It would fail again.
};

/// Takes the outcome of one call. Exactly one of its functions is called.
class Handler {
 public:
  virtual ~Handler() = default;
  virtual void on_response(const Request& request, Response response) = 0;
  virtual void on_failure(Fault fault, std::string cause) = 0;
};

/// Reports a status that is not a success to `handler` as a failure.
void report_status(const Request& request, int status, Handler& handler);

/// Reports the exception that is being handled, which a user's parser threw.
void report_parse_error(const Request& request, Handler& handler);

template <class T, class Parse>
class Completer final : public Handler {
 public:
  Completer(Completion<T> done, Parse parse) : done_(std::move(done)), parse_(std::move(parse)) {}

  void on_response(const Request& request, Response response) override {
    using Parsed = std::decay_t<std::invoke_result_t<Parse&, const Response&>>;
    if constexpr (millrace::detail::kIsInstanceOf<Parsed, std::optional>) {
      if (response.status == 404) return done_(Parsed());
    }
    if (response.status / 100 != 2) return report_status(request, response.status, *this);
    try {
      done_(parse_(std::as_const(response)));
    } catch (...) {
      report_parse_error(request, *this);
    }
  }

  void on_failure(Fault fault, std::string cause) override {
    if (fault == Fault::kService) {
      done_.fail(std::move(cause));
    } else {
      done_.reject(std::move(cause));
    }
  }

 private:
  Completion<T> done_;
  Parse parse_;
};

}  // namespace internal

/// Makes many calls at once, over connections that it keeps open. It is thread-safe, and its copies share those
/// connections and one thread, which starts with the first call. Destroying the last copy fails the calls in flight.
class Client {
 public:
  Client() : Client(ClientOptions()) {}

  /// Throws `std::invalid_argument` for a malformed header, or a time-out that is not positive.
  explicit Client(ClientOptions options);

  /// Waits for the response, whatever its status. Throws `TransportError` if none comes, `std::invalid_argument` if the
  /// request is malformed or the response too large, and `Interrupted` if the thread's `InterruptScope` is stopped.
  Response send(Request request) const;

  /// Returns at once, and later gives `done` what `parse` makes of a response with a status of 2xx. If `parse` returns
  /// a `std::optional`, a 404 gives an empty one. `parse` runs on the client's thread, so it must not block.
  ///
  /// The call fails, and may be made again, if no response comes, or the status is 401, 403, 407, 408, 429 or 5xx. It
  /// is rejected for any other status, a malformed request, a response that is too large, or an exception from `parse`.
  template <class T, class Parse>
  void send(Request request, Completion<T> done, Parse parse) const {
    constexpr bool kParses = std::is_invocable_r_v<T, Parse&, const Response&>;
    static_assert(kParses, "http::Client: the parser must take (const http::Response&) and return the call's result.");
    if constexpr (kParses)
      start(std::move(request), std::make_unique<internal::Completer<T, Parse>>(std::move(done), std::move(parse)));
  }

  /// Sends a GET request, as the asynchronous `send` does.
  template <class T, class Parse>
  void get(std::string url, Completion<T> done, Parse parse) const {
    Request request{.url = std::move(url)};
    send(std::move(request), std::move(done), std::move(parse));
  }

  /// The body's type is `application/json`, unless the client's headers name another.
  template <class T, class Parse>
  void post(std::string url, std::string body, Completion<T> done, Parse parse) const {
    send(post_request(std::move(url), std::move(body)), std::move(done), std::move(parse));
  }

 private:
  class State;

  Request post_request(std::string url, std::string body) const;
  void start(Request request, std::unique_ptr<internal::Handler> handler) const;

  std::shared_ptr<State> state_;
};

}  // namespace millrace::http
