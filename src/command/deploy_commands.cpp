// The subcommands that prepare a deploy from a checkpoint.
#include <fmt/format.h>
#include <unistd.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/json_text.h"
#include "checkpoint/savepoint.h"
#include "command/subcommands.h"

namespace millrace::command {
namespace {

struct DeployArguments {
  std::string checkpoint;
  std::string destination;
  std::vector<std::string> program;
  bool as_json = false;
};

void copy_checkpoint(const DeployArguments& arguments) {
  const auto path = checkpoint::CheckpointPath::parse(arguments.checkpoint);
  checkpoint::FolderReader folder(path.folder);
  const checkpoint::Manifest manifest = checkpoint::read_for_start(folder, path.id);
  if (manifest.history.awaits_publishing) {
    throw std::runtime_error(
        fmt::format("checkpoint {} holds output that its job has yet to publish, so a copy would not be whole. Copy an "
                    "earlier one, as FOLDER@NUMBER; or run the job, and use `millrace savepoint`",
                    manifest.id));
  }
  checkpoint::SavepointWriter(arguments.destination).write(folder, manifest);
  if (arguments.as_json) {
    fmt::print("{{\"savepoint\":{},\"checkpoint\":{}}}\n", detail::as_json_string(arguments.destination), manifest.id);
  } else {
    fmt::print("Saved checkpoint {} to {}.\n", manifest.id, arguments.destination);
  }
}

/// Only the program knows its steps, so this process becomes that. One of an older release refuses the flag, and so
/// runs nothing either.
void check_program(DeployArguments arguments) {
  std::vector<std::string>& words = arguments.program;
  words.push_back("--check_resume=" + arguments.checkpoint);
  words.emplace_back(arguments.as_json ? "--check_format=json" : "--check_format=text");
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  ::execvp(argv.front(), argv.data());
  detail::throw_errno("run", words.front());
}

}  // namespace

void add_deploy_commands(CLI::App& app) {
  const auto arguments = std::make_shared<DeployArguments>();
  // With an empty --check_resume, the program would run.
  const CLI::Validator is_named([](const std::string& path) { return path.empty() ? "the name is empty" : ""; }, "");
  const auto add = [&](const char* name, const char* description, const char* footer) {
    CLI::App* const command = app.add_subcommand(name, description)->group("Deploys")->footer(footer);
    command->add_option("CHECKPOINT", arguments->checkpoint, "A savepoint, a job's checkpoint folder, or FOLDER@NUMBER")
        ->required()
        ->check(is_named);
    command->add_flag("--json", arguments->as_json, "Print JSON");
    return command;
  };

  add("copy", "Make a savepoint from a checkpoint or another savepoint, on disk or in an object store",
      "It checks every byte that it copies.\nExample: millrace copy state@41 s3://backups/monday")
      ->callback([arguments] { copy_checkpoint(*arguments); })
      ->add_option("FOLDER", arguments->destination, "A new or empty folder")
      ->required();
  add("check", "Say whether a program can resume a checkpoint, and what would change",
      "The program builds its pipeline, and runs and changes nothing. The status is 1 if it would be refused.\n"
      "Example: millrace check state -- ./my_job_v2 --input='logs/*' --rename_state=Sum=Total")
      ->callback([arguments] { check_program(*arguments); })
      ->add_option("PROGRAM", arguments->program, "After --, the program and the flags that it would be given")
      ->required();
}

}  // namespace millrace::command
