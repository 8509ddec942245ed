#include <algorithm>
#include <condition_variable>
#include <thread>
#include <utility>

#include "connectors/http/event_loop.h"
#include "millrace/http.h"

namespace millrace::http {
namespace {

using internal::Fault;

/// Where a blocking call waits for its outcome.
struct Outcome {
  detail::Mutex mutex;
  std::condition_variable_any changed;
  bool is_known MILLRACE_GUARDED_BY(mutex) = false;
  Response response MILLRACE_GUARDED_BY(mutex);
  std::optional<Fault> fault MILLRACE_GUARDED_BY(mutex);
  std::string cause MILLRACE_GUARDED_BY(mutex);
};

class OutcomeSetter final : public internal::Handler {
 public:
  explicit OutcomeSetter(std::shared_ptr<Outcome> outcome) : outcome_(std::move(outcome)) {}

  void on_response(const Request&, Response response) override {
    Outcome& outcome = *outcome_;
    const detail::Lock lock(outcome.mutex);
    outcome.response = std::move(response);
    outcome.is_known = true;
    outcome.changed.notify_one();
  }

  void on_failure(Fault fault, std::string cause) override {
    Outcome& outcome = *outcome_;
    const detail::Lock lock(outcome.mutex);
    outcome.fault = fault;
    outcome.cause = std::move(cause);
    outcome.is_known = true;
    outcome.changed.notify_one();
  }

 private:
  std::shared_ptr<Outcome> outcome_;
};

/// Whether this is the thread of some client, which a blocking call would hold up or deadlock.
thread_local bool is_client_thread = false;

}  // namespace

/// What a client's copies share. The thread owns the loop too, since a handler may destroy the last copy.
class Client::State {
 public:
  explicit State(ClientOptions options) : options_(std::move(options)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if (!thread_.joinable()) return;
    loop_->stop();
    if (thread_.get_id() == std::this_thread::get_id()) {
      thread_.detach();
    } else {
      thread_.join();
    }
  }

  const ClientOptions& options() const { return options_; }

  /// Returns the call's number, or 0 if its handler has already been told of a failure.
  std::uint64_t submit(Request request, std::unique_ptr<internal::Handler> handler) {
    internal::Call call{std::move(request), std::move(handler), SteadyClock::now() + options_.timeout};
    std::shared_ptr<internal::EventLoop> started;
    try {
      internal::check_request(call.request);
      started = loop();
    } catch (const std::invalid_argument& error) {
      call.fail(Fault::kRequest, error.what());
      return 0;
    } catch (const std::runtime_error& error) {
      call.fail(Fault::kService, error.what());
      return 0;
    }
    return started->submit(std::move(call));
  }

  std::shared_ptr<internal::EventLoop> loop() {
    const detail::Lock lock(mutex_);
    if (!thread_.joinable()) {
      loop_ = std::make_shared<internal::EventLoop>(options_);
      thread_ = std::thread([loop = loop_] {
        is_client_thread = true;
        loop->run();
      });
    }
    return loop_;
  }

 private:
  const ClientOptions options_;
  detail::Mutex mutex_;
  std::shared_ptr<internal::EventLoop> loop_ MILLRACE_GUARDED_BY(mutex_);
  std::thread thread_ MILLRACE_GUARDED_BY(mutex_);
};

Client::Client(ClientOptions options) {
  internal::check_headers(options.headers);
  for (Duration* timeout : {&options.timeout, &options.connect_timeout}) {
    if (*timeout <= Duration(0)) throw std::invalid_argument("an HTTP client's time-outs must be positive");
    // A deadline is kept in nanoseconds, which `Duration::max()` would overflow.
    *timeout = std::min<Duration>(*timeout, std::chrono::weeks(3));
  }
  state_ = std::make_shared<State>(std::move(options));
}

Response Client::send(Request request) const {
  if (is_client_thread)
    throw std::logic_error("a parser must not wait for an HTTP call, since it runs on the thread that makes them");
  const std::stop_token stop = InterruptScope::token();
  if (stop.stop_requested()) throw Interrupted();
  const auto shared = std::make_shared<Outcome>();
  const std::uint64_t id = state_->submit(std::move(request), std::make_unique<OutcomeSetter>(shared));

  Outcome& outcome = *shared;
  detail::Lock lock(outcome.mutex);
  const auto is_known = [&outcome]() MILLRACE_REQUIRES(outcome.mutex) { return outcome.is_known; };
  if (!outcome.changed.wait(lock.native(), stop, is_known)) {
    state_->loop()->cancel(id);
    throw Interrupted();
  }
  if (outcome.fault == Fault::kRequest) throw std::invalid_argument(outcome.cause);
  if (outcome.fault == Fault::kService) throw TransportError(outcome.cause);
  return std::move(outcome.response);
}

Request Client::post_request(std::string url, std::string body) const {
  Request request{.method = "POST", .url = std::move(url), .body = std::move(body)};
  if (internal::find_header(state_->options().headers, "Content-Type") == nullptr)
    request.headers.push_back({"Content-Type", "application/json"});
  return request;
}

void Client::start(Request request, std::unique_ptr<internal::Handler> handler) const {
  state_->submit(std::move(request), std::move(handler));
}

}  // namespace millrace::http
