// The `millrace` command, with which people look inside checkpoints, control running jobs and start projects.
#include <CLI/CLI.hpp>
#include <exception>

#include "command/subcommands.h"
#include "millrace/base/log.h"

int main(int argc, char** argv) {
  constexpr int kFailureStatus = 1;
  constexpr int kUsageStatus = 2;
  try {
    CLI::App app("Looks inside Millrace's checkpoints, controls running jobs, and starts new projects.", "millrace");
    app.require_subcommand(1);
    millrace::command::add_project_commands(app);
    millrace::command::add_checkpoint_commands(app);
    millrace::command::add_job_commands(app);
    millrace::command::add_deploy_commands(app);
    try {
      app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? 0 : kUsageStatus;
    }
    return 0;
  } catch (const std::exception& error) {
    millrace::log(millrace::LogLevel::kError, error.what());
    return kFailureStatus;
  }
}
