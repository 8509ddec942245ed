// A worker of Beam's Java SDK, which runs the Java transforms that a job calls.
#pragma once

#include <google/protobuf/struct.pb.h>

#include <stop_token>
#include <string>
#include <vector>

#include "beam/portable/worker_pool.h"

namespace millrace::portable {

/// The start of any command that runs Beam's Java code.
std::vector<std::string> java_command(const std::string& class_path);

/// Runs a worker until its runner hangs up, or until told to stop. `options` are those that the runner provisioned.
/// Throws, with the last that it said, if it fails.
void run_java_worker(const WorkerAddress& address, const google::protobuf::Struct& options,
                     const std::string& class_path, const std::stop_token& stop);

}  // namespace millrace::portable
