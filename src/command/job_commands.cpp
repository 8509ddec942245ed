#include "command/subcommands.h"

namespace millrace::command {

void add_job_commands(CLI::App& /*app*/) {}

}  // namespace millrace::command
