#include "command/subcommands.h"

namespace millrace::command {

void add_project_commands(CLI::App& /*app*/) {}

}  // namespace millrace::command
