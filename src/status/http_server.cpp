#include "status/http_server.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <chrono>
#include <deque>
#include <thread>
#include <tuple>
#include <utility>

#include "millrace/base/error.h"
#include "millrace/options/flags.h"

namespace millrace::status {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Failure = boost::system::error_code;

/// One request and its reply.
struct Connection {
  explicit Connection(tcp::socket accepted) : socket(std::move(accepted)) {}

  tcp::socket socket;
  boost::beast::flat_buffer buffer;
  http::request_parser<http::string_body> request;
  http::response<http::string_body> response;
};

/// Any other name could be a web site's, pointed at this machine so that its scripts may read the page.
bool names_loopback(std::string_view host) {
  const std::string name(host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':')));
  Failure failure;
  return host.empty() || name == "localhost" || asio::ip::make_address(name, failure).is_loopback();
}

/// Or a child of the job's could keep the port.
void close_on_exec(int descriptor) { ::fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

}  // namespace

class HttpServer::Listener {
 public:
  explicit Listener(const tcp::endpoint& wanted) : acceptor_(context_, wanted), endpoint_(acceptor_.local_endpoint()) {
    close_on_exec(acceptor_.native_handle());
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { context_.stop(); }

  const tcp::endpoint& endpoint() const { return endpoint_; }

  void serve(Handler handler) {
    handler_ = std::move(handler);
    accept();
    thread_ = std::jthread([this] { context_.run(); });
  }

 private:
  void accept() {
    acceptor_.async_accept([this](const Failure& failure, tcp::socket socket) {
      if (!failure) read(std::make_shared<Connection>(std::move(socket)));
      // It may be that the process has no descriptor to spare just now.
      pause_.expires_after(std::chrono::milliseconds(failure ? 100 : 0));
      pause_.async_wait([this](const Failure&) { accept(); });
    });
  }

  void read(const std::shared_ptr<Connection>& connection) {
    constexpr std::uint32_t kMostHeaderBytes = 64U << 10U;  // Other programs on localhost leave their cookies.
    close_on_exec(connection->socket.native_handle());
    admit(connection);
    connection->request.header_limit(kMostHeaderBytes);
    http::async_read_header(connection->socket, connection->buffer, connection->request,
                            [this, connection](const Failure& failure, std::size_t) {
                              if (failure) return;
                              connection->response = respond(connection->request.get());
                              http::async_write(connection->socket, connection->response,
                                                [connection](const Failure&, std::size_t) {});
                            });
  }

  /// The oldest connection makes way for a new one, so silent clients neither block others nor use up descriptors.
  void admit(const std::shared_ptr<Connection>& connection) {
    constexpr std::size_t kMostOpen = 32;
    std::erase_if(open_, [](const std::weak_ptr<Connection>& each) { return each.expired(); });
    open_.push_back(connection);
    if (open_.size() <= kMostOpen) return;
    Failure ignored;
    std::ignore = open_.front().lock()->socket.close(ignored);
    open_.pop_front();
  }

  Reply reply_to(const http::request<http::string_body>& request) const {
    if (request.method() != http::verb::get && request.method() != http::verb::head)
      return {.status = 405, .body = "this page is read-only\n"};
    if (endpoint_.address().is_loopback() && !names_loopback(request[http::field::host]))
      return {.status = 403,
              .body = "ask for this page by the name localhost, or give the job another --status_host\n"};
    const std::string_view target = request.target();
    try {
      return handler_(target.substr(0, target.find('?')));
    } catch (...) {
      return {.status = 500, .body = detail::current_exception_message() + "\n"};
    }
  }

  http::response<http::string_body> respond(const http::request<http::string_body>& request) const {
    Reply reply = reply_to(request);
    http::response<http::string_body> response;
    response.result(reply.status);
    response.keep_alive(false);
    response.set(http::field::content_type, std::string(reply.type));
    response.set(http::field::allow, "GET, HEAD");
    response.set(http::field::cache_control, "no-store");
    response.set("X-Content-Type-Options", "nosniff");
    response.set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'");
    response.content_length(reply.body.size());
    if (request.method() != http::verb::head) response.body() = std::move(reply.body);
    return response;
  }

  asio::io_context context_;
  tcp::acceptor acceptor_;
  tcp::endpoint endpoint_;
  asio::steady_timer pause_{context_};
  Handler handler_;
  std::deque<std::weak_ptr<Connection>> open_;
  std::jthread thread_;  // It comes last, so that it ends first.
};

HttpServer::HttpServer(const std::string& host, std::uint16_t port) {
  Failure failure;
  const asio::ip::address address = asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, failure);
  if (failure)
    throw OptionsError(fmt::format("--status_host must be an IP address, such as 0.0.0.0 for all, not {:?}", host));
  try {
    listener_ = std::make_unique<Listener>(tcp::endpoint(address, port));
  } catch (const boost::system::system_error& error) {
    throw OptionsError(fmt::format(
        "cannot serve the status page on port {} of {}: {}; give another --status_port, or 0 for a free one", port,
        host, error.code().message()));
  }
}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  const tcp::endpoint& endpoint = listener_->endpoint();
  const std::string address = endpoint.address().to_string();
  return fmt::format("http://{}:{}/", endpoint.address().is_v6() ? "[" + address + "]" : address, endpoint.port());
}

void HttpServer::serve(Handler handler) { listener_->serve(std::move(handler)); }

}  // namespace millrace::status
