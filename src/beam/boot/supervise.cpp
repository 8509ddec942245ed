#include "beam/boot/supervise.h"

#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <thread>

#include "beam/boot/staged_program.h"
#include "beam/portable/error_text.h"
#include "beam/portable/stream.h"
#include "beam/portable/subprocess.h"
#include "millrace/base/log.h"
#include "org/apache/beam/model/fn_execution/v1/beam_fn_api.grpc.pb.h"

namespace millrace::boot {
namespace {

portable::Subprocess::Command worker_command(portable::WorkerAddress& address, const std::string& program) {
  const StagedProgram staged(address);
  const portable::Launch launch = staged.launch();
  portable::Subprocess::Command command{.arguments = {program}, .folder = launch.folder};
  command.arguments.insert(command.arguments.end(), launch.arguments.begin(), launch.arguments.end());
  command.variables = {fmt::format("{}={}", portable::kWorkerIdVariable, address.id),
                       fmt::format("{}={}", portable::kControlVariable, address.control),
                       fmt::format("{}={}", portable::kLoggingVariable, address.logging)};
  if (!program.empty()) return command;
  const std::filesystem::path folder = staged.install(launch);
  command.arguments.front() = folder / portable::kStagedExecutable;
  command.variables.push_back("LD_LIBRARY_PATH=" + folder.string());
  return command;
}

/// Throws if the worker never became ready.
bool run_worker(const portable::Subprocess::Command& command) {
  constexpr std::size_t kMostKept = 2000;
  portable::Subprocess worker(command);
  bool is_ready = false;
  std::string said;
  for (std::string line; !(line = worker.read_line()).empty();) {
    is_ready = is_ready || line.ends_with(portable::kWorkerIsReady);
    std::fwrite(line.data(), 1, line.size(), stderr);
    said += line;
    if (said.size() > kMostKept) said.erase(0, said.size() - kMostKept);
  }
  const std::string failure = worker.wait();
  if (!is_ready) {
    throw std::runtime_error(fmt::format("the program {} before it ran a pipeline on this runner, saying: {}",
                                         failure.empty() ? "ended" : failure, said));
  }
  if (failure.empty()) return true;
  log(LogLevel::kError, "the worker " + failure);
  // If Prism sees us exit before it sees the worker's connection close, it waits for ever for the bundle.
  std::this_thread::sleep_for(std::chrono::seconds(1));
  return false;
}

void fail_instructions(const portable::WorkerAddress& address, const PipelineError& error) {
  portable::Stream control(address.control, address.id, &fn_api::BeamFnControl::Stub::Control);
  for (fn_api::InstructionRequest request; control.read(request);) {
    fn_api::InstructionResponse response;
    response.set_instruction_id(request.instruction_id());
    response.set_error(portable::error_text(error));
    control.write(response);
  }
}

}  // namespace

bool supervise(portable::WorkerAddress address, const std::string& program) {
  try {
    return run_worker(worker_command(address, program));
  } catch (const std::exception& cause) {
    const PipelineError error({.cause = std::string("a worker cannot start: ") + cause.what()});
    log(LogLevel::kError, error.what());
    if (!address.control.empty()) fail_instructions(address, error);
    return false;
  }
}

}  // namespace millrace::boot
