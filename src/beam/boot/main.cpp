// This program, millrace_boot, is all that a cluster's machines need in order to run any Millrace job.
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "beam/boot/supervise.h"
#include "beam/portable/launch.h"
#include "millrace/base/log.h"

namespace millrace::boot {
namespace {

constexpr const char* kUsage =
    R"(Usage: millrace_boot --id=ID --provision_endpoint=HOST:PORT   Run one worker, as a runner asks
       millrace_boot --worker_pool=[HOST:]PORT                Start workers on request; HOST is 127.0.0.1 by default
       millrace_boot --copy_to=FOLDER                         Copy itself and its libraries, for another machine

A worker is the program that the job staged, unless --program=PATH names one on this machine.
)";

/// A runner may pass flags that mean nothing to us, and one puts quotes around a value.
std::map<std::string, std::string> read_flags(std::span<char*> arguments) {
  std::map<std::string, std::string> flags;
  for (const std::string_view argument : arguments) {
    const std::size_t equals = argument.find('=');
    if (!argument.starts_with("--") || equals == std::string_view::npos) continue;
    std::string_view value = argument.substr(equals + 1);
    if (value.size() > 1 && value.starts_with('\'') && value.ends_with('\'')) value = value.substr(1, value.size() - 2);
    flags[std::string(argument.substr(2, equals - 2))] = value;
  }
  return flags;
}

void copy_to(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  fs::create_directories(folder / "lib");
  const auto copy = [&folder](const fs::path& file, const fs::path& name) {
    fs::copy_file(file, folder / "lib" / name, fs::copy_options::overwrite_existing);
  };
  for (const fs::path& library : portable::own_libraries()) copy(library, library.filename());
  copy(portable::kOwnExecutable, "millrace_boot");

  std::ofstream script;
  script.exceptions(std::ios::failbit | std::ios::badbit);
  script.open(folder / "millrace_boot");
  script << "#!/bin/sh\n"
            "lib=$(dirname \"$(readlink -f \"$0\")\")/lib\n"
            "LD_LIBRARY_PATH=$lib exec \"$lib/millrace_boot\" \"$@\"\n";
  script.close();
  fs::permissions(folder / "millrace_boot", fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                  fs::perm_options::add);
}

[[noreturn]] void serve_pool(const std::string& address, const std::string& program) {
  const portable::WorkerPool pool(address.find(':') == std::string::npos ? "127.0.0.1:" + address : address, "",
                                  [&program](const portable::WorkerAddress& worker) { supervise(worker, program); });
  fmt::print(stderr, "the worker pool listens on port {}\n", pool.port());
  while (true) ::pause();
}

int run(std::map<std::string, std::string> flags) {
  const std::string program = flags["program"].empty() ? "" : std::filesystem::absolute(flags["program"]).string();
  if (!flags["worker_pool"].empty()) serve_pool(flags["worker_pool"], program);
  if (!flags["copy_to"].empty()) {
    copy_to(flags["copy_to"]);
    return 0;
  }
  if (flags["provision_endpoint"].empty()) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  const portable::WorkerAddress address{flags["id"], flags["provision_endpoint"], flags["control_endpoint"],
                                        flags["logging_endpoint"], flags["artifact_endpoint"]};
  return supervise(address, program) ? 0 : 1;
}

}  // namespace
}  // namespace millrace::boot

int main(int argc, char** argv) {
  try {
    return millrace::boot::run(millrace::boot::read_flags({argv, argv + argc}));
  } catch (const std::exception& error) {
    millrace::log(millrace::LogLevel::kError, error.what());
    return 1;
  }
}
