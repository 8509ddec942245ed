// Each function adds some subcommands. A subcommand does its work in its callback, and throws if it fails.
#pragma once

#include <CLI/CLI.hpp>

namespace millrace::command {

/// Those that start a project.
void add_project_commands(CLI::App& app);

/// Those that read a folder of checkpoints, with no need of the job's program.
void add_checkpoint_commands(CLI::App& app);

/// Those that talk to a job on this machine.
void add_job_commands(CLI::App& app);

/// Those that copy a checkpoint, and try a program against one.
void add_deploy_commands(CLI::App& app);

}  // namespace millrace::command
