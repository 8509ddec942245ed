#pragma once

#include <stop_token>

#include "beam/portable/program.h"
#include "beam/portable/worker_pool.h"

namespace millrace::harness {

/// Serves a runner until it hangs up, or until told to stop.
void run_worker(const portable::Program& program, const portable::WorkerAddress& address, const std::stop_token& stop);

/// Does nothing unless `millrace_boot` started this process. Otherwise it serves, with the log going to the runner,
/// and then ends the process: what follows `run()` in `main` is the submitter's.
void become_worker_if_asked(const portable::Program& program);

}  // namespace millrace::harness
