#include "engine/job/store_watchdog.h"

namespace millrace::engine {

StoreWatchdog::Watch::Watch(StoreWatchdog& watchdog) : watchdog_(watchdog), scope_(watchdog.interruption_.get_token()) {
  watchdog.set_uploads(1);
}

StoreWatchdog::Watch::~Watch() { watchdog_.progress_at_ = kNever; }

void StoreWatchdog::note_stop() {
  std::call_once(started_, [this] {
    stop_at_ = SteadyClock::now();
    thread_ = std::jthread([this](const std::stop_token& ended) {
      while (!has_interrupted() && Until{ended}.wait_for(std::chrono::milliseconds(100))) {
        if (has_stalled()) interrupt();
      }
    });
  });
}

bool StoreWatchdog::has_stalled() const {
  const std::chrono::seconds patience = uploads_.load() * patience_;
  return has_stop_waited(patience_) && SteadyClock::now() - patience >= progress_at_.load();
}

}  // namespace millrace::engine
