#include "engine/schedule/worker_parking.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace millrace::engine {

void WakeSignal::notify() {
  {
    const detail::Lock lock(mutex_);
    is_notified_ = true;
  }
  notified_.notify_one();
}

void WakeSignal::wait_until(SteadyTime deadline) {
  detail::Lock lock(mutex_);
  while (!is_notified_) {
    if (deadline == kNever) {
      notified_.wait(lock.native());
    } else if (notified_.wait_until(lock.native(), deadline) == std::cv_status::timeout) {
      break;
    }
  }
  is_notified_ = false;
}

bool WakeSignal::take() {
  const detail::Lock lock(mutex_);
  return std::exchange(is_notified_, false);
}

Wakeups::~Wakeups() {
  if (first_ != nullptr) first_->notify();
  for (WakeSignal* signal : others_) signal->notify();
}

void Wakeups::add(WakeSignal& signal) {
  if (first_ == nullptr) {
    first_ = &signal;
  } else {
    others_.push_back(&signal);
  }
}

SteadyTime WorkerParking::park(std::size_t worker, SteadyTime next_deadline) {
  states_[worker] = State::kParked;
  parked_.push_back(worker);
  if (covers(next_deadline)) return kNever;
  alarm_worker_ = worker;
  alarm_at_ = next_deadline;
  return next_deadline;
}

void WorkerParking::arrive(std::size_t worker) {
  if (states_[worker] == State::kParked) leave(worker);
  if (states_[worker] == State::kWoken) --woken_;
  states_[worker] = State::kAwake;
}

void WorkerParking::leave(std::size_t worker) {
  parked_.erase(std::prev(std::find(parked_.rbegin(), parked_.rend(), worker).base()));
  if (alarm_worker_ != worker) return;
  alarm_worker_.reset();
  alarm_at_ = kNever;
}

void WorkerParking::wake(std::size_t worker, Wakeups& wakeups) {
  if (states_[worker] != State::kParked) return;
  leave(worker);
  states_[worker] = State::kWoken;
  ++woken_;
  wakeups.add(signals_[worker]);
}

void WorkerParking::wake_all(Wakeups& wakeups) {
  while (!parked_.empty()) wake(parked_.back(), wakeups);
}

void WorkerParking::wake_one(Wakeups& wakeups) {
  if (woken_ != 0 || parked_.empty()) return;
  // Waking the one with the deadline would mean waking another to take that over.
  const bool passes_over_last = parked_.size() > 1 && parked_.back() == alarm_worker_;
  wake(parked_[parked_.size() - (passes_over_last ? 2 : 1)], wakeups);
}

}  // namespace millrace::engine
