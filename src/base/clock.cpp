#include "millrace/base/clock.h"

#include <algorithm>
#include <ctime>
#include <fstream>
#include <utility>

namespace millrace {

using std::chrono::nanoseconds;

Timestamp system_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

Timestamp wall_time() {
  // It is never destroyed, since a pipeline with static storage may still run while the process exits.
  static auto* const clock = new SmoothClock(std::chrono::system_clock::now());
  return clock->now();
}

nanoseconds detail::time_since_boot() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

const std::string& detail::boot_id() {
  static const std::string id = [] {
    std::string text;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> text;
    return text;
  }();
  return id;
}

SmoothClock::SmoothClock(std::chrono::sys_time<nanoseconds> start)
    : time_(std::chrono::floor<Duration>(start)),
      fraction_(start - time_.load()),
      advanced_at_(detail::time_since_boot()) {}

Timestamp SmoothClock::now() {
  const nanoseconds since_boot = detail::time_since_boot();
  if (since_boot >= next_tick_at_.load()) {
    const detail::Lock lock(mutex_);
    if (since_boot >= next_tick_at_.load()) advance();
  }
  return time_;
}

void SmoothClock::advance() {
  constexpr int kSlewDivisor = 16;
  // A larger difference is corrected no faster, and might overflow below.
  constexpr Duration kLargestDifference = std::chrono::years(100);

  const Timestamp before = time_;
  const nanoseconds since_boot = detail::time_since_boot();
  const nanoseconds elapsed = since_boot - std::exchange(advanced_at_, since_boot);
  fraction_ += elapsed;

  const auto system = std::chrono::system_clock::now();
  const Timestamp system_whole = std::chrono::floor<Duration>(system);
  const nanoseconds behind =
      std::clamp(system_whole - before, -kLargestDifference, kLargestDifference) + (system - system_whole) - fraction_;
  fraction_ += std::clamp(behind, -elapsed / kSlewDivisor, elapsed / kSlewDivisor);

  const Duration whole = std::chrono::floor<Duration>(fraction_);
  fraction_ -= whole;
  // The time is stored first, so that a thread which sees the new tick also sees the new time.
  time_ = before + whole;
  next_tick_at_ = since_boot + Duration(1) - fraction_;
}

void SmoothClock::raise_to(Timestamp time) {
  // The clock is read first, since the time that has passed would otherwise be added on top of the new time.
  if (time <= now()) return;
  const detail::Lock lock(mutex_);
  time_ = std::max(time_.load(), time);
}

}  // namespace millrace
