#pragma once

#include <cstddef>
#include <functional>

namespace millrace::engine {

/// Calls `run(task, thread)` for each task from 0 on, with a thread's number below `threads`, and returns when all have
/// ended. If there is only one task or one thread, it makes the calls itself, in order.
///
/// The threads are interrupted when the caller would be. The first failure interrupts them too, and is what is thrown.
void run_in_parallel(std::size_t tasks, std::size_t threads, const std::function<void(std::size_t, std::size_t)>& run);

/// Like `run_in_parallel`, for work beside a running job. The threads have a lower priority than the job's workers, and
/// never preempt one on waking.
void run_in_background(std::size_t tasks, std::size_t threads,
                       const std::function<void(std::size_t, std::size_t)>& run);

}  // namespace millrace::engine
