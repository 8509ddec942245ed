// The `millrace` command, with which people look inside checkpoints, control running jobs and start projects.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <exception>
#include <sstream>
#include <string>
#include <system_error>

#include "checkpoint/manifest.h"
#include "command/subcommands.h"
#include "inspect/json_writer.h"
#include "inspect/line_output.h"
#include "millrace/base/log.h"

namespace {

constexpr int kFailureStatus = 1;
constexpr int kUsageStatus = 2;

/// This is what a shell reports of a program whose reader has gone, as `head` does once it has its lines.
constexpr int kClosedOutputStatus = 128 + SIGPIPE;

int run_command_line(int argc, char** argv) {
  CLI::App app("Looks inside Millrace's checkpoints, controls running jobs, and starts new projects.", "millrace");
  app.set_version_flag("--version", fmt::format("millrace {} (checkpoint format {})", MILLRACE_VERSION,
                                                millrace::checkpoint::kFormatVersion));
  app.require_subcommand(0, 1);
  millrace::command::add_project_commands(app);
  millrace::command::add_checkpoint_commands(app);
  millrace::command::add_job_commands(app);
  millrace::command::add_deploy_commands(app);
  // A subcommand inherits the footer that is set when it is added, so this comes after them.
  app.footer("Run `millrace SUBCOMMAND --help` for its options and examples.");

  try {
    app.parse(argc, argv);
  } catch (const CLI::RuntimeError& failure) {
    // The subcommand has already said what is wrong.
    return failure.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageStatus;
  }
  if (!app.get_subcommands().empty()) return 0;
  fmt::print(stderr, "{}", app.help());
  return kUsageStatus;
}

/// A message may quote what a checkpoint or a job has stored, which must not be able to act on the terminal.
void log_failure(const std::exception& error) {
  std::istringstream lines(error.what());
  std::string message;
  for (std::string line; std::getline(lines, line);)
    message += (message.empty() ? "" : "\n") + millrace::inspect::printable(line);
  millrace::log(millrace::LogLevel::kError, message);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const int status = run_command_line(argc, argv);
    // This flushes the output, and so notices a full disk.
    millrace::inspect::print("");
    return status;
  } catch (const std::system_error& error) {
    // SIGPIPE ends the process quietly before this, unless a parent or a library has had it ignored.
    if (error.code() == std::errc::broken_pipe && std::ferror(stdout) != 0) return kClosedOutputStatus;
    log_failure(error);
  } catch (const std::exception& error) {
    log_failure(error);
  }
  return kFailureStatus;
}
