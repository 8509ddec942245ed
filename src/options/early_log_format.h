// A mistake in the options is logged before they have all been read, and should be in the format that they ask for.
#pragma once

#include <span>

#include "millrace/options/monitor_options.h"
#include "options/sources.h"

namespace millrace::detail {

/// Finds `--log_format` on the command line or in the environment, whatever is wrong with the rest.
Settings skim_for_log_format(const Flags& flags, std::span<const char* const> arguments);

/// Turns the log to JSON if the settings ask for that, unless the program has a `--log_format` of its own.
void follow_log_format(const Flags& flags, const Settings& settings, const MonitorOptions& monitor);

}  // namespace millrace::detail
