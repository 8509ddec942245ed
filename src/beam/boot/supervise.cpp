#include "beam/boot/supervise.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <vector>

#include "beam/boot/staged_program.h"
#include "beam/portable/failed_worker.h"
#include "beam/portable/java_worker.h"
#include "beam/portable/subprocess.h"
#include "millrace/base/log.h"

namespace millrace::boot {
namespace {

portable::Subprocess::Command worker_command(const portable::WorkerAddress& address, const StagedProgram& staged,
                                             const portable::Launch& launch, const std::string& program) {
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

/// The jars' names sort in the order that the class path must have.
std::string install_jars(const StagedProgram& staged, const portable::Launch& launch) {
  const std::filesystem::path folder = staged.install(launch);
  std::vector<std::string> jars;
  jars.reserve(launch.files.size());
  for (const auto& [name, hash] : launch.files) jars.push_back(folder / name);
  return fmt::to_string(fmt::join(jars, ":"));
}

}  // namespace

bool supervise(portable::WorkerAddress address, const std::string& program) {
  try {
    const StagedProgram staged(address);
    const portable::Launch launch = staged.launch();
    if (launch.files.contains(portable::kStagedExecutable))
      return run_worker(worker_command(address, staged, launch, program));
    // The Java transforms that a job calls have an environment of their own, which stages only jars.
    portable::run_java_worker(address, staged.options(), install_jars(staged, launch), {});
    return true;
  } catch (const std::exception& cause) {
    portable::stand_in_for_failed_worker(address, cause.what(), {});
    return false;
  }
}

}  // namespace millrace::boot
