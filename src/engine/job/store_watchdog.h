#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <stop_token>
#include <thread>

#include "engine/schedule/job_clock.h"
#include "millrace/base/retry.h"

namespace millrace::engine {

/// Interrupts calls to the checkpoint folder: at once when the job is cancelled or fails, and after a stop only if they
/// make no progress. A stop is meant to save the job, so an upload that is merely long must go on. It is thread-safe.
class StoreWatchdog {
 public:
  /// While it lives, the calls of its thread are watched, and so are those of the threads to which that one passes its
  /// `InterruptScope::token()`. There is one at a time.
  class Watch {
   public:
    explicit Watch(StoreWatchdog& watchdog);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    StoreWatchdog& watchdog_;
    InterruptScope scope_;
  };

  explicit StoreWatchdog(std::chrono::seconds patience) : patience_(patience) {}

  /// Progress on any thread counts, so a thread that hangs is noticed once the others have finished.
  void note_progress() { progress_at_ = SteadyClock::now(); }

  /// Says how many uploads share the network from now on. Each is slower for the others, and is given that much longer
  /// to show progress.
  void set_uploads(std::size_t count) {
    note_progress();
    uploads_ = static_cast<int>(count);
  }

  void note_stop();
  void interrupt() { interruption_.request_stop(); }

  bool has_interrupted() const { return interruption_.stop_requested(); }
  bool is_stopping() const { return stop_at_.load() != kNever; }
  bool has_stop_waited(SteadyClock::duration time) const { return SteadyClock::now() - time >= stop_at_.load(); }

 private:
  bool has_stalled() const;

  std::chrono::seconds patience_;
  std::stop_source interruption_;
  std::atomic<SteadyClock::time_point> stop_at_{kNever};
  std::atomic<SteadyClock::time_point> progress_at_{kNever};  // It is `kNever` while nothing is watched.
  std::atomic<int> uploads_ = 1;
  std::once_flag started_;
  std::jthread thread_;  // It comes last, since it reads the rest.
};

}  // namespace millrace::engine
