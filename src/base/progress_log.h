#pragma once

#include <string_view>

namespace millrace::detail {

/// Logs a message as information, which the default sink writes whatever the log level.
void log_progress(std::string_view message);

/// Writes a line with no ending to standard error, which is a terminal. The next line or log message takes its place,
/// and an empty line erases it.
void show_status_line(std::string_view line);

}  // namespace millrace::detail
