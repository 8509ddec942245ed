#include "command/subcommands.h"

namespace millrace::command {

void add_checkpoint_commands(CLI::App& /*app*/) {}

}  // namespace millrace::command
