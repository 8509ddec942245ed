#include "engine/job/store_watchdog.h"

namespace millrace::engine {

StoreWatchdog::Watch::Watch(StoreWatchdog& watchdog) : watchdog_(watchdog), scope_(watchdog.interruption_.get_token()) {
  watchdog.note_progress();
}

StoreWatchdog::Watch::~Watch() { watchdog_.progress_at_ = kNever; }

void StoreWatchdog::note_stop() {
  std::call_once(started_, [this] {
    stop_at_ = SteadyClock::now();
    thread_ = std::jthread([this](const std::stop_token& ended) {
      while (Until{ended}.wait_for(std::chrono::milliseconds(100))) {
        if (has_stop_waited(patience_) && SteadyClock::now() - patience_ >= progress_at_.load()) return interrupt();
      }
    });
  });
}

}  // namespace millrace::engine
