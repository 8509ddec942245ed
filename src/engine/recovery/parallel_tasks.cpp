#include "engine/recovery/parallel_tasks.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <stop_token>
#include <thread>
#include <vector>

#include "millrace/base/retry.h"

namespace millrace::engine {
namespace {

/// On Linux these calls concern the calling thread alone. If they are refused, it merely keeps its priority.
void lower_thread_priority() {
  // This is about a third of a worker's weight. With much less, a busy job would hardly finish a checkpoint.
  constexpr int kNiceness = 5;
  ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + kNiceness);
  const sched_param none{};
  if (::sched_getscheduler(0) == SCHED_OTHER) ::sched_setscheduler(0, SCHED_BATCH, &none);
}

void run_tasks(std::size_t tasks, std::size_t threads, bool is_background,
               const std::function<void(std::size_t, std::size_t)>& run) {
  threads = std::min(threads, tasks);
  if (threads <= 1) {
    for (std::size_t task = 0; task < tasks; ++task) run(task, 0);
    return;
  }

  std::stop_source stop;
  const std::stop_callback pass_on(InterruptScope::token(), [&stop] { stop.request_stop(); });
  std::atomic<std::size_t> next_task = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;  // Only the thread that sets `has_failed` writes it.
  const auto fail = [&] {
    if (!has_failed.exchange(true)) failure = std::current_exception();
    stop.request_stop();
  };
  const auto work = [&](std::size_t thread) {
    if (is_background) lower_thread_priority();
    const InterruptScope scope(stop.get_token());
    try {
      for (std::size_t task = next_task++; task < tasks; task = next_task++) {
        if (stop.stop_requested()) throw Interrupted();
        run(task, thread);
      }
    } catch (...) {
      fail();
    }
  };

  std::vector<std::jthread> running;
  running.reserve(threads);
  try {
    for (std::size_t thread = 0; thread < threads; ++thread) running.emplace_back(work, thread);
  } catch (...) {
    fail();
  }
  running.clear();  // This joins them.
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void run_in_parallel(std::size_t tasks, std::size_t threads, const std::function<void(std::size_t, std::size_t)>& run) {
  run_tasks(tasks, threads, false, run);
}

void run_in_background(std::size_t tasks, std::size_t threads,
                       const std::function<void(std::size_t, std::size_t)>& run) {
  run_tasks(tasks, threads, true, run);
}

}  // namespace millrace::engine
