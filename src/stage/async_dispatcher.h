#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "stage/async_call.h"
#include "stage/blocking_calls.h"

namespace millrace::stage {

/// Makes calls on a thread of its own, within their limits, and tries them again. So they go on while the workers are
/// busy or the job is paused. It reports each call once it has its last answer and those before it have been reported.
class AsyncDispatcher {
 public:
  struct News {
    std::vector<AsyncCall*> answered{};
    std::optional<std::string> trouble{};  ///< Why calls are being made again. It is given only now and then.

    bool empty() const { return answered.empty() && !trouble; }
  };

  AsyncDispatcher(const AsyncLogic& logic, std::function<void()> wake);
  AsyncDispatcher(const AsyncDispatcher&) = delete;
  AsyncDispatcher& operator=(const AsyncDispatcher&) = delete;

  /// Interrupts blocking calls, and waits for them to return.
  ~AsyncDispatcher();

  /// Each call must live until it has been reported, or the dispatcher is gone.
  void add(std::span<AsyncCall* const> calls);
  News take_news(Duration longest_wait);

 private:
  struct Mailbox;
  class MailedAttempt;

  struct InFlight {
    AsyncCall* call;
    SteadyClock::time_point deadline;
    std::stop_source interruption;
  };

  void run();
  void admit(AsyncCall& call);
  void time_out(SteadyClock::time_point now);
  void end_attempt(std::uint64_t attempt, Answer answer);
  std::optional<Duration> delay_before_retry(AsyncCall& call, const Answer& answer) const;
  void finish(AsyncCall& call, Answer answer);
  void start_calls(SteadyClock::time_point now);
  void start(AsyncCall& call, SteadyClock::time_point now);
  bool has_room() const;
  bool keeps_lines() const { return options_.keeps_order || options_.calls_key_in_turn; }
  SteadyClock::time_point next_deadline() const;
  void publish();

  const AsyncLogic& logic_;
  const AsyncOptions& options_;
  const std::function<void()> wake_;
  const std::shared_ptr<Mailbox> mailbox_;  // Attempts share it, since they may outlive the job.

  CallMetrics metrics_;

  // Only the dispatcher's thread uses these.
  std::unique_ptr<AsyncFunction> function_;
  std::unique_ptr<AnswerCache> cache_;
  BlockingCalls blocking_;
  std::unordered_map<std::uint64_t, AsyncCall*> last_of_key_;
  std::deque<AsyncCall*> ready_;
  std::multimap<SteadyClock::time_point, AsyncCall*> retries_;
  std::map<std::uint64_t, InFlight> in_flight_;  // By the number of the attempt, and so by its deadline too.
  std::uint64_t next_attempt_ = 0;
  SteadyClock::time_point next_start_{};
  SteadyClock::time_point next_warning_{};
  News news_;

  std::thread thread_;
};

}  // namespace millrace::stage
