#include "millrace/options/monitor_options.h"

#include <fmt/format.h>

#include <utility>

#include "base/log_control.h"
#include "options/flag_name.h"

namespace millrace {

void MonitorOptions::declare(Flags& flags) {
  flags.add_unless_taken("quiet", quiet, "Show no progress, and log only errors");
  flags.add_unless_taken("log_level", log_level, "info, warning or error; by default, warnings, errors and progress");
  flags.add_unless_taken("log_format", log_format, "text, or json for one JSON object a line");
  flags.add_unless_taken("explain", explain, "Print the fused plan, and run nothing");
  flags.add_unless_taken("graph", graph, "Write the fused plan to this file, as DOT");
  flags.add_unless_taken("profile", profile, "Print each step's elements, time and spilled bytes at the end");
  flags.add_unless_taken("status_port", status_port,
                         "Serve the status page, /metrics, /healthz and /readyz; 0 takes a free port");
  flags.add_unless_taken("status_host", status_host, "The IP address to serve them on");
  flags.add_unless_taken("status_shows_data", status_shows_data,
                         "Let the status page show hot keys, samples of elements, and warnings that may quote them");
  flags.add_unless_taken("stall_after", stall_after,
                         "Warn of a function, watermark or checkpoint that stands still so long");
}

std::optional<LogLevel> MonitorOptions::chosen_level() const {
  const std::string name = detail::lower_case(log_level);
  std::optional<LogLevel> level;
  if (name == "info" || name == "debug") level = LogLevel::kInfo;
  if (name == "warning" || name == "warn") level = LogLevel::kWarning;
  if (name == "error") level = LogLevel::kError;
  if (!level && !name.empty())
    throw OptionsError(fmt::format("--log_level must be info, warning or error, not {:?}", log_level));
  return quiet ? LogLevel::kError : level;
}

void MonitorOptions::configure_log() const {
  if (const std::optional<LogLevel> level = chosen_level()) set_log_level(*level);
  if (!log_format.empty()) detail::set_log_as_json(detail::lower_case(log_format) == "json");
}

void MonitorOptions::validate(bool is_embedded) const {
  chosen_level();
  if (const std::string format = detail::lower_case(log_format);
      !format.empty() && format != "text" && format != "json")
    throw OptionsError(fmt::format("--log_format must be text or json, not {:?}", log_format));
  if (stall_after.count() <= 0) throw OptionsError("--stall_after must be positive");
  for (const auto& [name, is_given] :
       {std::pair("explain", explain), std::pair("graph", !graph.empty()), std::pair("profile", profile),
        std::pair("status_port", status_port.has_value()), std::pair("status_shows_data", status_shows_data)}) {
    if (is_given && !is_embedded) throw OptionsError(fmt::format("--{} is for the embedded runner", name));
  }
}

}  // namespace millrace
