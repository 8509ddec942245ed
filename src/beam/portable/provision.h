#pragma once

#include "beam/portable/beam.h"
#include "beam/portable/worker_pool.h"
#include "org/apache/beam/model/fn_execution/v1/beam_provision_api.pb.h"

namespace millrace::portable {

/// Asks the runner what a worker needs to start, and completes `address` with the endpoints that it names.
fn_api::ProvisionInfo provision(WorkerAddress& address);

}  // namespace millrace::portable
