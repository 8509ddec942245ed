#pragma once

#include <chrono>
#include <stop_token>

#include "engine/job/store_watchdog.h"
#include "millrace/graph/graph.h"

namespace millrace::engine {

/// Cuts short the job's waits on the outside world, once they are no longer worth it. Thread-safe.
class Interruptions {
 public:
  explicit Interruptions(const graph::Graph& graph)
      : has_volatile_source_(graph.has_volatile_source),
        store_watchdog_(std::chrono::seconds(has_volatile_source_ ? 30 : 10)) {}

  StoreWatchdog& store_watchdog() { return store_watchdog_; }

  /// It is stopped once the job has been asked to end, or has failed.
  std::stop_token ending() const { return ending_.get_token(); }
  void note_ending() { ending_.request_stop(); }

  /// It is stopped once the job has been cancelled or has failed, so that nothing is worth waiting for.
  std::stop_token aborted() const { return aborted_.get_token(); }
  void abort() {
    ending_.request_stop();
    aborted_.request_stop();
    store_watchdog_.interrupt();
  }

  /// Whether a stop has waited long enough for the job to be restored. The checkpoint is intact, so giving up loses
  /// nothing, unless a source holds input that cannot be sent again.
  bool should_abandon_restore() const {
    // A restore that is nearly done is let finish, so that the stop can publish what the checkpoint holds.
    constexpr std::chrono::seconds kGrace{3};
    return !has_volatile_source_ && store_watchdog_.has_stop_waited(kGrace);
  }

 private:
  bool has_volatile_source_;
  std::stop_source ending_;
  std::stop_source aborted_;
  StoreWatchdog store_watchdog_;
};

}  // namespace millrace::engine
