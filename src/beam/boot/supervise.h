#pragma once

#include <string>

#include "beam/portable/worker_pool.h"

namespace millrace::boot {

/// Runs one worker to its end: the job's staged program, or else `program`. Returns whether it ended well. If it cannot
/// start, the runner is told why, since otherwise it would wait for it or know only an exit status.
bool supervise(portable::WorkerAddress address, const std::string& program);

}  // namespace millrace::boot
