#include "beam/harness/active_restriction.h"

#include <chrono>
#include <utility>

namespace millrace::harness {

void ActiveRestriction::begin(portable::WorkProgress progress, bool can_be_cut) {
  const detail::Lock lock(mutex_);
  progress_ = progress;
  can_be_cut_ = can_be_cut;
}

void ActiveRestriction::set_progress(portable::WorkProgress progress) {
  const detail::Lock lock(mutex_);
  if (progress_) progress_ = progress;
}

void ActiveRestriction::end() {
  const detail::Lock lock(mutex_);
  progress_.reset();
  can_be_cut_ = false;
  if (wanted_fraction_) close_request();
}

bool ActiveRestriction::answer_request(const std::function<std::optional<Cut>(double)>& cut) {
  // The lock is held throughout, so that the request cannot be withdrawn once the work has been given away.
  const detail::Lock lock(mutex_);
  if (!wanted_fraction_) return false;
  answer_ = cut(*wanted_fraction_);
  close_request();
  return true;
}

std::optional<portable::WorkProgress> ActiveRestriction::progress() const {
  const detail::Lock lock(mutex_);
  return progress_;
}

std::optional<double> ActiveRestriction::fraction_done_if_divisible() const {
  const detail::Lock lock(mutex_);
  if (!progress_ || !can_be_cut_) return std::nullopt;
  return progress_->completed / (progress_->completed + progress_->remaining);
}

std::optional<ActiveRestriction::Cut> ActiveRestriction::request_cut(double fraction) {
  constexpr std::chrono::seconds kLongestWait{1};
  detail::Lock lock(mutex_);
  // If the flag is set already, the runner has asked for a checkpoint, and will get all of the rest.
  if (!can_be_cut_ || must_yield_.exchange(true)) return std::nullopt;
  wanted_fraction_ = fraction;
  const auto is_closed = [this]() MILLRACE_REQUIRES(mutex_) { return !wanted_fraction_; };
  if (!request_closed_.wait_for(lock.native(), kLongestWait, is_closed)) close_request();
  return std::exchange(answer_, std::nullopt);
}

void ActiveRestriction::close_request() {
  wanted_fraction_.reset();
  must_yield_ = false;
  request_closed_.notify_all();
}

}  // namespace millrace::harness
