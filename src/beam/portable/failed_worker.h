#pragma once

#include <stop_token>
#include <string>

#include "beam/portable/worker_pool.h"

namespace millrace::portable {

/// Logs why a worker cannot start, and stands in for it by failing each of the runner's instructions with that reason.
/// Otherwise the runner would wait for it, or know only an exit status. Returns once the runner hangs up, or it is told
/// to stop.
void stand_in_for_failed_worker(const WorkerAddress& address, const std::string& cause, const std::stop_token& stop);

}  // namespace millrace::portable
