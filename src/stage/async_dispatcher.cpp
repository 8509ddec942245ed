#include "stage/async_dispatcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <utility>

namespace millrace::stage {

struct AsyncDispatcher::Mailbox {
  struct Incoming {
    std::vector<AsyncCall*> calls;
    std::vector<std::pair<std::uint64_t, Answer>> answers;

    bool empty() const { return calls.empty() && answers.empty(); }
  };

  detail::Mutex mutex;
  std::condition_variable has_incoming;
  std::condition_variable has_news;
  Incoming incoming MILLRACE_GUARDED_BY(mutex);
  News news MILLRACE_GUARDED_BY(mutex);
  std::exception_ptr failure MILLRACE_GUARDED_BY(mutex);
  bool is_closed MILLRACE_GUARDED_BY(mutex) = false;
};

class AsyncDispatcher::MailedAttempt final : public Attempt {
 public:
  MailedAttempt(std::shared_ptr<Mailbox> mailbox, std::uint64_t number)
      : mailbox_(std::move(mailbox)), number_(number) {}
  MailedAttempt(const MailedAttempt&) = delete;
  MailedAttempt& operator=(const MailedAttempt&) = delete;

  ~MailedAttempt() override {
    if (!is_answered_) mail({Answer::Kind::kThrown, nullptr, "the function dropped its Completion without an answer"});
  }

  void answer(Answer answer) override {
    if (!is_answered_.exchange(true)) mail(std::move(answer));
  }

 private:
  void mail(Answer answer) const {
    Mailbox& mailbox = *mailbox_;
    detail::Lock lock(mailbox.mutex);
    const bool is_first = mailbox.incoming.empty();
    mailbox.incoming.answers.emplace_back(number_, std::move(answer));
    lock.unlock();
    if (is_first) mailbox.has_incoming.notify_one();
  }

  std::shared_ptr<Mailbox> mailbox_;
  std::uint64_t number_;
  std::atomic<bool> is_answered_ = false;
};

AsyncDispatcher::AsyncDispatcher(const AsyncLogic& logic, std::function<void()> wake)
    : logic_(logic),
      options_(logic.options()),
      wake_(std::move(wake)),
      mailbox_(std::make_shared<Mailbox>()),
      cache_(logic.create_cache()),
      blocking_(logic, metrics_) {
  thread_ = std::thread([this] {
    try {
      run();
    } catch (...) {
      detail::Lock lock(mailbox_->mutex);
      mailbox_->failure = std::current_exception();
      lock.unlock();
      if (wake_) wake_();
    }
  });
}

AsyncDispatcher::~AsyncDispatcher() {
  {
    const detail::Lock lock(mailbox_->mutex);
    mailbox_->is_closed = true;
  }
  mailbox_->has_incoming.notify_one();
  thread_.join();
  for (auto& [attempt, each] : in_flight_) each.interruption.request_stop();
}

void AsyncDispatcher::add(std::span<AsyncCall* const> calls) {
  {
    const detail::Lock lock(mailbox_->mutex);
    mailbox_->incoming.calls.insert(mailbox_->incoming.calls.end(), calls.begin(), calls.end());
  }
  mailbox_->has_incoming.notify_one();
}

AsyncDispatcher::News AsyncDispatcher::take_news(Duration longest_wait) {
  Mailbox& mailbox = *mailbox_;
  detail::Lock lock(mailbox.mutex);
  if (mailbox.news.empty() && longest_wait > Duration(0)) mailbox.has_news.wait_for(lock.native(), longest_wait);
  if (mailbox.failure) std::rethrow_exception(mailbox.failure);
  metrics_.deliver();
  return std::exchange(mailbox.news, {});
}

void AsyncDispatcher::run() {
  detail::MetricCells cells;
  const detail::MetricScope scope(cells);
  Mailbox& mailbox = *mailbox_;
  for (Mailbox::Incoming incoming;; incoming.calls.clear(), incoming.answers.clear()) {
    {
      detail::Lock lock(mailbox.mutex);
      if (mailbox.incoming.empty() && !mailbox.is_closed)
        mailbox.has_incoming.wait_until(lock.native(), next_deadline());
      if (mailbox.is_closed) return;
      std::swap(incoming, mailbox.incoming);
    }
    for (auto& [attempt, answer] : incoming.answers) end_attempt(attempt, std::move(answer));
    for (AsyncCall* call : incoming.calls) admit(*call);
    const SteadyClock::time_point now = SteadyClock::now();
    time_out(now);
    start_calls(now);
    publish();
  }
}

/// The calls of one key form a line. Two keys with one hash share a line, which only makes them wait for each other.
void AsyncDispatcher::admit(AsyncCall& call) {
  if (keeps_lines()) {
    if (AsyncCall* const before = std::exchange(last_of_key_[call.key_hash], &call)) {
      before->next_of_key = &call;
      call.is_first_of_key = false;
    }
  }
  if (call.is_first_of_key || !options_.calls_key_in_turn) ready_.push_back(&call);
}

void AsyncDispatcher::time_out(SteadyClock::time_point now) {
  while (!in_flight_.empty() && in_flight_.begin()->second.deadline <= now) {
    in_flight_.begin()->second.interruption.request_stop();
    end_attempt(in_flight_.begin()->first, {Answer::Kind::kUnavailable, nullptr,
                                            fmt::format("no answer came within {} ms", options_.timeout.count())});
  }
}

void AsyncDispatcher::end_attempt(std::uint64_t attempt, Answer answer) {
  constexpr std::chrono::seconds kBetweenWarnings{30};
  const auto found = in_flight_.find(attempt);
  if (found == in_flight_.end()) return;  // It has timed out.
  AsyncCall& call = *found->second.call;
  in_flight_.erase(found);

  if (answer.kind == Answer::Kind::kValue) {
    if (cache_) cache_->add(call.element(), answer.value);
  } else if (const std::optional<Duration> delay = delay_before_retry(call, answer)) {
    const SteadyClock::time_point now = SteadyClock::now();
    retries_.emplace(now + *delay, &call);
    if (now < next_warning_) return;
    next_warning_ = now + kBetweenWarnings;
    news_.trouble = std::move(answer.cause);
    return;
  } else if (call.backoff && call.backoff->failures() > 1) {
    answer.cause += fmt::format(" (after {} attempts)", call.backoff->failures());
  }
  finish(call, std::move(answer));
}

std::optional<Duration> AsyncDispatcher::delay_before_retry(AsyncCall& call, const Answer& answer) const {
  constexpr RetryPolicy kUntilAvailable{.attempts = RetryPolicy::kNoLimit, .longest_delay = std::chrono::seconds(5)};
  const bool may_retry =
      answer.kind == Answer::Kind::kUnavailable || (answer.kind == Answer::Kind::kThrown && options_.retries);
  if (!may_retry) return std::nullopt;
  if (!call.backoff) call.backoff.emplace(options_.retries.value_or(kUntilAvailable));
  return call.backoff->next_delay();
}

void AsyncDispatcher::finish(AsyncCall& call, Answer answer) {
  call.answer = std::move(answer);
  if (!call.is_first_of_key) return;
  for (AsyncCall* each = &call; each->answer;) {
    news_.answered.push_back(each);
    AsyncCall* const next = each->next_of_key;
    if (next == nullptr) {
      last_of_key_.erase(each->key_hash);
      return;
    }
    next->is_first_of_key = true;
    // It goes first, since it is older than those that are ready, and may be answered from the cache.
    if (options_.calls_key_in_turn) ready_.push_front(next);
    each = next;
  }
}

/// A call that waits to be made again keeps its place among those in flight. So a service that is down gets few calls.
bool AsyncDispatcher::has_room() const { return in_flight_.size() + retries_.size() < options_.most_in_flight; }

void AsyncDispatcher::start_calls(SteadyClock::time_point now) {
  while (!retries_.empty() && retries_.begin()->first <= now && next_start_ <= now)
    start(*retries_.extract(retries_.begin()).mapped(), now);
  while (!ready_.empty()) {
    AsyncCall& call = *ready_.front();
    std::shared_ptr<void> cached = cache_ ? cache_->find(call.element()) : nullptr;
    if (!cached && (!has_room() || next_start_ > now)) return;
    ready_.pop_front();
    if (cached) {
      finish(call, {.value = std::move(cached)});
    } else {
      start(call, now);
    }
  }
}

void AsyncDispatcher::start(AsyncCall& call, SteadyClock::time_point now) {
  if (options_.calls_per_second) {
    // A thread wakes a little late, so the rate is reached only if it may catch up on that much.
    constexpr std::chrono::milliseconds kLongestCatchUp{10};
    const std::chrono::duration<double> spacing(1 / *options_.calls_per_second);
    next_start_ = std::max(next_start_, now - kLongestCatchUp) + std::chrono::ceil<SteadyClock::duration>(spacing);
  }
  const std::uint64_t number = next_attempt_++;
  const std::stop_source interruption = logic_.is_blocking() ? std::stop_source() : std::stop_source(std::nostopstate);
  in_flight_.emplace_hint(in_flight_.end(), number,
                          InFlight{&call, SteadyClock::now() + options_.timeout, interruption});
  const std::shared_ptr<Attempt> attempt = std::make_shared<MailedAttempt>(mailbox_, number);
  if (logic_.is_blocking()) {
    blocking_.start(call, attempt, interruption.get_token());
  } else {
    make_attempt(logic_, function_, call.element(), attempt);
  }
}

SteadyClock::time_point AsyncDispatcher::next_deadline() const {
  SteadyClock::time_point next = SteadyClock::now() + std::chrono::hours(1);
  if (!in_flight_.empty()) next = std::min(next, in_flight_.begin()->second.deadline);
  if (!retries_.empty()) next = std::min(next, std::max(retries_.begin()->first, next_start_));
  if (!ready_.empty() && has_room()) next = std::min(next, next_start_);
  return next;
}

void AsyncDispatcher::publish() {
  if (news_.empty()) return;
  metrics_.collect();
  Mailbox& mailbox = *mailbox_;
  detail::Lock lock(mailbox.mutex);
  const bool is_first = mailbox.news.empty();
  mailbox.news.answered.insert(mailbox.news.answered.end(), news_.answered.begin(), news_.answered.end());
  if (news_.trouble) mailbox.news.trouble = std::exchange(news_.trouble, std::nullopt);
  lock.unlock();
  news_.answered.clear();
  if (!is_first) return;
  mailbox.has_news.notify_one();
  if (wake_) wake_();
}

}  // namespace millrace::stage
