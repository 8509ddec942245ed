// A service on 127.0.0.1 that answers `GET /N` with 2 * N after a delay. Usage: toolkit_slow_service PORT DELAY_MS
// It prints its port once it listens, and PORT may be 0. It has one thread, and does as little as it can, since it
// shares the machine with the client that is being measured.
#include <sys/resource.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using Failure = boost::system::error_code;
using Clock = std::chrono::steady_clock;

struct Connection {
  tcp::socket socket;
  std::string received{};
};

std::string reply_to(std::string_view request) {
  constexpr std::string_view kStart = "GET /";
  std::int64_t number = 0;
  if (!request.starts_with(kStart) ||
      std::from_chars(request.data() + kStart.size(), request.data() + request.size(), number).ec != std::errc())
    return "HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n";
  const std::string body = std::to_string(2 * number);
  return "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

class SlowService {
 public:
  SlowService(std::uint16_t port, std::chrono::milliseconds delay)
      : acceptor_(context_, {asio::ip::address_v4::loopback(), port}), delay_(delay) {}

  void run() {
    std::printf("%d\n", acceptor_.local_endpoint().port());
    std::fflush(stdout);
    accept();
    context_.run();
  }

 private:
  struct Reply {
    Clock::time_point due;
    std::shared_ptr<Connection> connection;
    std::string text;
  };

  void accept() {
    acceptor_.async_accept([this](Failure failure, tcp::socket socket) {
      if (!failure) read(std::make_shared<Connection>(Connection{std::move(socket)}));
      accept();
    });
  }

  void read(const std::shared_ptr<Connection>& connection) {
    const auto on_request = [this, connection](Failure failure, std::size_t size) {
      if (failure) return;
      replies_.push_back({Clock::now() + delay_, connection, reply_to(connection->received)});
      connection->received.erase(0, size);
      if (replies_.size() == 1) await_next_reply();
      read(connection);
    };
    constexpr std::size_t kLongestRequest = 65'536;
    asio::async_read_until(connection->socket, asio::dynamic_buffer(connection->received, kLongestRequest), "\r\n\r\n",
                           on_request);
  }

  /// All delays are equal, so replies fall due in order, and one timer serves them all.
  void await_next_reply() {
    timer_.expires_at(replies_.front().due);
    timer_.async_wait([this](Failure) {
      for (; !replies_.empty() && replies_.front().due <= Clock::now(); replies_.pop_front()) {
        Failure client_has_gone;
        asio::write(replies_.front().connection->socket, asio::buffer(replies_.front().text), client_has_gone);
      }
      if (!replies_.empty()) await_next_reply();
    });
  }

  asio::io_context context_{1};
  tcp::acceptor acceptor_;
  asio::steady_timer timer_{context_};
  std::chrono::milliseconds delay_;
  std::deque<Reply> replies_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fputs("usage: toolkit_slow_service PORT DELAY_MS\n", stderr);
    return 2;
  }
  ::rlimit open_files{};
  ::getrlimit(RLIMIT_NOFILE, &open_files);
  open_files.rlim_cur = open_files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &open_files);
  SlowService(static_cast<std::uint16_t>(std::stoi(argv[1])), std::chrono::milliseconds(std::stoi(argv[2]))).run();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
