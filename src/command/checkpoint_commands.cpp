#include <fmt/format.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "command/subcommands.h"
#include "inspect/commands.h"
#include "millrace/base/log.h"

namespace millrace::command {
namespace {

/// The arguments of all these subcommands, of which each takes some.
struct InspectArguments {
  inspect::ReadOptions read_options() const {
    try {
      return {checkpoint::CheckpointPath::parse(path), step, inspect::parse_coder_layouts(coders), temp_location};
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError("--coder", error.what());
    }
  }

  inspect::Format format() const { return is_json ? inspect::Format::kJson : inspect::Format::kText; }

  std::string path;
  bool is_json = false;
  std::string step;
  std::optional<std::string> key;
  std::size_t top = 10;
  std::vector<std::string> coders;
  std::string temp_location;
};

struct InspectHelp {
  const char* summary;
  const char* path;
  const char* footer;
};

constexpr const char* kOneCheckpointHelp =
    "A job's --checkpoint_dir or a savepoint, for its latest checkpoint; or FOLDER@NUMBER";

CLI::App* add_inspect_command(CLI::App& app, const char* name, const InspectHelp& help, InspectArguments& arguments) {
  CLI::App* command = app.add_subcommand(name, help.summary)->group("Look inside checkpoints")->footer(help.footer);
  command->get_formatter()->enable_footer_formatting(false);
  command->add_option("PATH", arguments.path, help.path)->required()->type_name("");
  return command;
}

void add_json_flag(CLI::App& command, InspectArguments& arguments) {
  command.add_flag("--json", arguments.is_json, "Print one JSON object in place of the text");
}

void add_decoding_options(CLI::App& command, InspectArguments& arguments) {
  command.add_option("--coder", arguments.coders, "Says what a Coder of your own writes. It may be repeated")
      ->type_name("NAME=TYPE")
      ->allow_extra_args(false);
  command
      .add_option("--temp_location", arguments.temp_location,
                  "Where to keep a copy of the part that is being read. The default is $TMPDIR, or /tmp")
      ->type_name("FOLDER");
}

/// Logs each fault, and ends the command with a failure if there are any.
void fail_for(const std::vector<std::string>& faults) {
  for (const std::string& fault : faults) log(LogLevel::kError, inspect::printable(fault));
  if (!faults.empty()) throw CLI::RuntimeError();
}

void add_list(CLI::App& app, const std::shared_ptr<InspectArguments>& arguments) {
  const InspectHelp help{"List a folder's checkpoints", "A job's --checkpoint_dir, or a savepoint",
                         R"(Checkpoints share files, so the folder may be smaller than the sum of their sizes.

Examples:
  millrace list state
  millrace list s3://bucket/state --json)"};
  CLI::App* command = add_inspect_command(app, "list", help, *arguments);
  add_json_flag(*command, *arguments);
  command->callback([arguments] { fail_for(inspect::list(arguments->read_options().path, arguments->format())); });
}

void add_show(CLI::App& app, const std::shared_ptr<InspectArguments>& arguments) {
  const InspectHelp help{"Show each step's state, types and watermarks, and each source's positions",
                         kOneCheckpointHelp, R"(Examples:
  millrace show state
  millrace show state@41 --step=Totals
  millrace show state --json | jq '.steps[].positions // empty')"};
  CLI::App* command = add_inspect_command(app, "show", help, *arguments);
  command->add_option("--step", arguments->step, "Show only this step")->type_name("NAME");
  add_json_flag(*command, *arguments);
  add_decoding_options(*command, *arguments);
  command->callback([arguments] { inspect::show(arguments->read_options(), arguments->format()); });
}

void add_verify(CLI::App& app, const std::shared_ptr<InspectArguments>& arguments) {
  const InspectHelp help{"Check every checksum, and name each damaged or missing file",
                         "A job's --checkpoint_dir or a savepoint, for all its checkpoints; or FOLDER@NUMBER",
                         R"(The status is 0 only if every checkpoint is intact.

Examples:
  millrace verify state
  millrace verify gs://bucket/state@41 --json)"};
  CLI::App* command = add_inspect_command(app, "verify", help, *arguments);
  add_json_flag(*command, *arguments);
  command->callback([arguments] { fail_for(inspect::verify(arguments->read_options().path, arguments->format())); });
}

void add_dump(CLI::App& app, const std::shared_ptr<InspectArguments>& arguments) {
  const InspectHelp help{"Print a step's state, or one key's, as JSON Lines", kOneCheckpointHelp,
                         R"(Each value, item of a collection and timer is one line.

Examples:
  millrace dump state --step=Totals | head
  millrace dump state@41 --step=Totals --key=alice
  millrace dump state --step=Stock --key='{"shop":7,"item":"pear"}'
  millrace dump state --step=Wallets --coder='acme.Money.v1=struct<cents: i64, currency: string>')"};
  CLI::App* command = add_inspect_command(app, "dump", help, *arguments);
  command->add_option("--step", arguments->step, "The step to print. Without it, the steps are listed")
      ->type_name("NAME");
  command
      ->add_option_function<std::string>(
          "--key", [arguments](const std::string& key) { arguments->key = key; },
          "Print only this key. Write it as a dump does; a string needs no quotes")
      ->type_name("KEY");
  command->add_flag("--json", "Changes nothing, since a dump is always JSON");
  add_decoding_options(*command, *arguments);
  command->callback([arguments] {
    if (inspect::dump(arguments->read_options(), arguments->key)) return;
    log(LogLevel::kWarning, fmt::format("step \"{}\" holds nothing{}", inspect::printable(arguments->step),
                                        arguments->key ? " for that key" : ""));
  });
}

void add_largest(CLI::App& app, const std::shared_ptr<InspectArguments>& arguments) {
  const InspectHelp help{"Name the keys that hold the most state", kOneCheckpointHelp,
                         R"(A grouping without triggers stores each window by itself, and is measured so.

Examples:
  millrace largest state
  millrace largest state --step=Sessions --top=3 --json)"};
  constexpr std::size_t kMostKeys = 1'000'000;
  CLI::App* command = add_inspect_command(app, "largest", help, *arguments);
  command->add_option("--step", arguments->step, "Look only at this step")->type_name("NAME");
  command->add_option("--top", arguments->top, "How many keys to name. The default is 10")
      ->check(CLI::Range(std::size_t{1}, kMostKeys).description(""))
      ->type_name("N");
  add_json_flag(*command, *arguments);
  add_decoding_options(*command, *arguments);
  command->callback([arguments] { inspect::largest(arguments->read_options(), arguments->top, arguments->format()); });
}

}  // namespace

void add_checkpoint_commands(CLI::App& app) {
  const auto arguments = std::make_shared<InspectArguments>();
  add_list(app, arguments);
  add_show(app, arguments);
  add_verify(app, arguments);
  add_dump(app, arguments);
  add_largest(app, arguments);
}

}  // namespace millrace::command
