#include "engine/recovery/settler.h"

#include <algorithm>
#include <chrono>

namespace millrace::engine {

bool settle_until_the_end(JobContext& job) {
  // A pause costs little when nothing is written, and a crash repeats all that came after the last.
  const auto interval = std::min<std::chrono::milliseconds>(job.options().checkpoint_interval, std::chrono::seconds(1));
  Scheduler& scheduler = job.scheduler();
  while (scheduler.await_checkpoint(std::chrono::steady_clock::now() + interval)) {
    const bool is_stopping = scheduler.ending() == Scheduler::Ending::kStopping;
    if (!is_stopping && job.deliveries().empty()) continue;
    if (!scheduler.pause()) break;
    const Callbacks finalizers = job.take_finalizers(0);
    scheduler.resume();
    job.confirm_leases();
    runner::run_callbacks(finalizers, "finalize a bundle", job.options());
    if (is_stopping) return scheduler.stop();
  }
  return false;
}

}  // namespace millrace::engine
