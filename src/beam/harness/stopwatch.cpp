#include "beam/harness/stopwatch.h"

namespace millrace::harness {

void Stopwatch::reset() {
  const detail::Lock lock(mutex_);
  spent_.clear();
}

Stopwatch::Account Stopwatch::switch_to(Account next) {
  const detail::Lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  spent_[current_] += now - since_;
  since_ = now;
  return std::exchange(current_, next);
}

portable::ExecutionTimes Stopwatch::times_of(const Node* node) const {
  const detail::Lock lock(mutex_);
  const auto time_in = [&](Phase phase) MILLRACE_REQUIRES(mutex_) {
    const Account account(node, phase);
    Clock::duration time = spent_.contains(account) ? spent_.at(account) : Clock::duration(0);
    if (account == current_) time += Clock::now() - since_;
    // Most of a stream's bundles are short, so always rounding down would lose most of its time.
    return std::chrono::round<Duration>(time);
  };
  return {time_in(Phase::kStart), time_in(Phase::kProcess), time_in(Phase::kFinish)};
}

}  // namespace millrace::harness
