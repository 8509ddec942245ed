#include "stage/blocking_calls.h"

#include <system_error>
#include <utility>

namespace millrace::stage {
namespace {

/// Keeps an answer back until the call's metrics are on their way, since the job may end as soon as it has the answer.
struct HeldAttempt final : Attempt {
  void answer(Answer given) override { held = std::move(given); }

  Answer held;
};

}  // namespace

void make_attempt(const AsyncLogic& logic, std::unique_ptr<AsyncFunction>& function, const void* element,
                  const std::shared_ptr<Attempt>& attempt) {
  try {
    if (!function) function = logic.create_function();
    function->call(element, attempt);
  } catch (...) {
    attempt->answer(Answer::of_current_exception());
  }
}

void BlockingCalls::start(const AsyncCall& call, std::shared_ptr<Attempt> attempt, std::stop_token stop) {
  detail::Lock lock(mutex_);
  // If every thread is stuck, attempts time out here, and would pile up.
  while (!work_.empty() && work_.front().stop.stop_requested()) work_.pop_front();
  work_.push_back({call.batch, call.row, std::move(attempt), std::move(stop)});
  const bool needs_thread = work_.size() > idle_ && threads_.size() < logic_.options().most_in_flight;
  lock.unlock();
  has_work_.notify_one();
  if (!needs_thread) return;
  try {
    threads_.emplace_back([this](const std::stop_token& closed) { serve(closed); });
  } catch (const std::system_error&) {
    // The system has no more to spare, and those that there are will get to the work.
    if (threads_.empty()) throw;
  }
}

void BlockingCalls::serve(const std::stop_token& closed) {
  detail::MetricCells cells;
  const detail::MetricScope scope(cells);
  const auto attempt = std::make_shared<HeldAttempt>();
  std::unique_ptr<AsyncFunction> function;
  for (;;) {
    detail::Lock lock(mutex_);
    ++idle_;
    has_work_.wait(lock.native(), closed, [this]() MILLRACE_REQUIRES(mutex_) { return !work_.empty(); });
    --idle_;
    if (closed.stop_requested()) return;
    const Work work = std::move(work_.front());
    work_.pop_front();
    lock.unlock();

    if (work.stop.stop_requested()) continue;
    const InterruptScope interruptions(work.stop);
    make_attempt(logic_, function, work.batch->values.at(work.row), attempt);
    metrics_.collect();
    work.attempt->answer(std::move(attempt->held));
  }
}

}  // namespace millrace::stage
