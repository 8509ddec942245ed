// The subcommands that talk to a running job, over its control channel.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/json_text.h"
#include "command/subcommands.h"
#include "control/absolute_folder.h"
#include "control/client.h"
#include "control/protocol.h"

namespace millrace::command {
namespace {

using control::Message;
using control::RunningJob;
using detail::as_json_string;

struct JobArguments {
  std::string job;
  std::string folder;
  bool as_json = false;
  bool once = false;
};

void list_jobs(const JobArguments& arguments) {
  const std::vector<RunningJob> jobs = control::find_jobs();
  std::vector<std::string> rows;
  for (const RunningJob& job : jobs) {
    if (arguments.as_json) {
      rows.push_back(fmt::format(R"({{"process":{},"name":{},"state":{},"checkpoint_dir":{}}})", job.process,
                                 as_json_string(job.name), as_json_string(job.state),
                                 job.checkpoint_folder.empty() ? "null" : as_json_string(job.checkpoint_folder)));
    } else {
      rows.push_back(
          fmt::format("{:<8} {:<8} {:<24?} {:?}\n", job.process, job.state, job.name, job.checkpoint_folder));
    }
  }
  if (arguments.as_json) {
    fmt::print("[{}]\n", fmt::join(rows, ","));
  } else if (rows.empty()) {
    fmt::print("No job of yours is running here.\n");
  } else {
    fmt::print("{:<8} {:<8} {:<24} {}\n{}", "PROCESS", "STATE", "NAME", "CHECKPOINTS", fmt::join(rows, ""));
  }
}

void watch_job(const JobArguments& arguments) {
  const RunningJob job = control::find_job(arguments.job);
  const bool redraws = !arguments.as_json && !arguments.once && ::isatty(STDOUT_FILENO) == 1;
  while (const std::optional<Message> reply = job.try_to_ask({std::string(control::kProgress)}, 3)) {
    const std::string& state = (*reply)[0];
    const std::string& figures = (*reply)[arguments.as_json ? 2 : 1];
    if (figures.empty())
      throw std::runtime_error("the job counts nothing, since it was started with --quiet and without --status_port");
    if (arguments.as_json) {
      fmt::print("{}\n", figures);
    } else if (redraws) {
      // The line is not wrapped, so that a carriage return reaches its start.
      fmt::print("\r\x1b[K\x1b[?7l{}: {}\x1b[?7h", state, figures);
    } else {
      fmt::print("{}: {}\n", state, figures);
    }
    if (std::fflush(stdout) != 0 || arguments.once) return;
    if (state != "running" && state != "standby") break;
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  if (!arguments.as_json) fmt::print("{}The job has ended.\n", redraws ? "\n" : "");
}

/// `checkpoint` is empty if no savepoint was taken.
void print_outcome(const JobArguments& arguments, const std::string& state, const std::string& checkpoint) {
  const std::string folder = control::absolute_folder(arguments.folder);
  if (arguments.as_json) {
    fmt::print(R"({{"state":{},"savepoint":{},"checkpoint":{}}})"
               "\n",
               as_json_string(state), checkpoint.empty() ? "null" : as_json_string(folder),
               checkpoint.empty() ? "null" : checkpoint);
    return;
  }
  if (!checkpoint.empty()) fmt::print("Saved checkpoint {} to {}.\n", checkpoint, folder);
  fmt::print("The job is {}.\n", state);
}

void take_savepoint(const JobArguments& arguments) {
  const Message reply = control::find_job(arguments.job)
                            .ask({std::string(control::kSavepoint), control::absolute_folder(arguments.folder)}, 1);
  print_outcome(arguments, "running", reply[0]);
}

void stop_job(const JobArguments& arguments) {
  const Message reply = control::find_job(arguments.job)
                            .ask({std::string(control::kStop), control::absolute_folder(arguments.folder)}, 2);
  print_outcome(arguments, reply[0], reply[1]);
}

void drain_job(const JobArguments& arguments) {
  print_outcome(arguments, control::find_job(arguments.job).ask({std::string(control::kDrain)}, 1)[0], "");
}

}  // namespace

void add_job_commands(CLI::App& app) {
  const auto arguments = std::make_shared<JobArguments>();
  const auto add = [&](const char* name, const char* description, const char* footer,
                       void (*run)(const JobArguments&)) {
    CLI::App* const command = app.add_subcommand(name, description)->group("Running jobs")->footer(footer);
    if (run != list_jobs)
      command->add_option("JOB", arguments->job, "Its name, process id or checkpoint folder")->required();
    command->add_flag("--json", arguments->as_json, "Print JSON");
    return command->callback([arguments, run] { run(*arguments); });
  };
  // `--savepoint=$UNSET` must not stop a job without one.
  const CLI::Validator is_named(
      [](const std::string& folder) { return folder.empty() ? "the folder's name is empty" : ""; }, "");

  add("jobs", "List your jobs on this machine", "Root sees every user's jobs.", list_jobs);
  add("watch", "Show a job's progress until it ends",
      "With --json, each line is what the status page shows.\nExample: millrace watch my_job", watch_job)
      ->add_flag("--once", arguments->once, "Print one reading");
  add("savepoint", "Save a copy of a stream's state, while it goes on",
      "The job writes it, with its own rights.\nExample: millrace savepoint my_job s3://backups/before-upgrade",
      take_savepoint)
      ->add_option("FOLDER", arguments->folder, "A new or empty folder, on disk or in an object store")
      ->required()
      ->check(is_named);
  add("stop", "Stop a job at a checkpoint, as SIGTERM does, and wait for that",
      "Example: millrace stop my_job --savepoint=savepoints/v1", stop_job)
      ->add_option("--savepoint", arguments->folder, "Also save that checkpoint to this new folder")
      ->check(is_named);
  add("drain", "Stop a stream's sources, close all its windows, and wait until it has finished",
      "Example: millrace drain my_job", drain_job);
}

}  // namespace millrace::command
