#pragma once

#include <cstdint>
#include <functional>
#include <source_location>
#include <string_view>

namespace millrace {

/// How serious a message of the log is.
enum class LogLevel : std::uint8_t { kInfo, kWarning, kError };

/// A sink is called from any thread, one call at a time. It must not log.
using LogSink = std::function<void(LogLevel, std::string_view message)>;

/// Replaces the process's sink and returns the former one. The default sink writes warnings and errors to standard
/// error; an empty one discards everything.
LogSink set_log_sink(LogSink sink);

/// Sets the lowest level that the default sink writes. Any other sink gets every message.
void set_log_level(LogLevel least);

/// The status page names `line` in place of a warning's text, unless it may show data.
void log(LogLevel level, std::string_view message, std::source_location line = std::source_location::current());

}  // namespace millrace
