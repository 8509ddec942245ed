#include "millrace/base/log.h"

#include <fmt/format.h>

#include <atomic>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "base/json_text.h"
#include "base/log_control.h"
#include "base/progress_log.h"
#include "millrace/base/clock.h"
#include "millrace/base/mutex.h"

namespace millrace {
namespace {

void default_sink(LogLevel level, std::string_view message);

struct Logger {
  detail::Mutex sink_mutex;
  LogSink sink MILLRACE_GUARDED_BY(sink_mutex) = default_sink;

  // With these two, information that nobody would see is dropped without taking a lock.
  std::atomic<bool> has_default_sink = true;
  std::atomic<LogLevel> lowest_level = LogLevel::kWarning;

  std::atomic<bool> is_json = false;

  detail::Mutex listeners_mutex;
  std::vector<const detail::WarningListener::Hear*> listeners MILLRACE_GUARDED_BY(listeners_mutex);

  detail::Mutex terminal_mutex;
  bool has_status_line MILLRACE_GUARDED_BY(terminal_mutex) = false;
};

// It is never destroyed, since a pipeline with static storage may log while the process exits.
Logger& logger() {
  static auto* const instance = new Logger;
  return *instance;
}

/// The default sink writes a progress message whatever its level, even if another sink passes the message on to it.
thread_local bool is_logging_progress = false;

/// The text takes the place of the status line, if there is one.
void write_to_standard_error(std::string_view text, bool is_status_line) {
  Logger& state = logger();
  const detail::Lock lock(state.terminal_mutex);
  const std::string bytes = fmt::format("{}{}", state.has_status_line ? "\r\x1b[K" : "", text);
  std::fwrite(bytes.data(), 1, bytes.size(), stderr);
  state.has_status_line = is_status_line;
}

std::string line_of_log(LogLevel level, std::string_view message) {
  const std::string_view name = detail::name_of_level(level);
  if (!logger().is_json) return fmt::format("{}: {}", name, message);
  return fmt::format(R"({{"time":"{}","level":"{}","message":{}}})", format_time(system_time()), name,
                     detail::as_json_string(message));
}

void default_sink(LogLevel level, std::string_view message) {
  if (level < logger().lowest_level && !is_logging_progress) return;
  write_to_standard_error(line_of_log(level, message) + "\n", false);
}

void send_to_sink(LogLevel level, std::string_view message, bool is_progress) {
  Logger& state = logger();
  const detail::Lock lock(state.sink_mutex);
  is_logging_progress = is_progress;
  if (state.sink) state.sink(level, message);
  is_logging_progress = false;
}

void tell_listeners(LogLevel level, std::string_view message, const std::source_location& line) {
  Logger& state = logger();
  const detail::Lock lock(state.listeners_mutex);
  for (const auto* hear : state.listeners) (*hear)(level, message, line);
}

}  // namespace

LogSink set_log_sink(LogSink sink) {
  Logger& state = logger();
  const detail::Lock lock(state.sink_mutex);
  const auto* function = sink.target<decltype(&default_sink)>();
  state.has_default_sink = function != nullptr && *function == default_sink;
  return std::exchange(state.sink, std::move(sink));
}

void set_log_level(LogLevel least) { logger().lowest_level = least; }

void log(LogLevel level, std::string_view message, std::source_location line) {
  if (level >= LogLevel::kWarning) tell_listeners(level, message, line);
  if (logger().has_default_sink && level < logger().lowest_level) return;
  send_to_sink(level, message, false);
}

void detail::set_log_as_json(bool is_json) { logger().is_json = is_json; }

bool detail::logs_as_json() { return logger().is_json; }

std::string_view detail::name_of_level(LogLevel level) {
  if (level == LogLevel::kError) return "error";
  return level == LogLevel::kWarning ? "warning" : "info";
}

detail::WarningListener::WarningListener(Hear hear) : hear_(std::move(hear)) {
  Logger& state = logger();
  const Lock lock(state.listeners_mutex);
  state.listeners.push_back(&hear_);
}

detail::WarningListener::~WarningListener() {
  Logger& state = logger();
  const Lock lock(state.listeners_mutex);
  std::erase(state.listeners, &hear_);
}

void detail::log_progress(std::string_view message) { send_to_sink(LogLevel::kInfo, message, true); }

void detail::show_status_line(std::string_view line) {
  write_to_standard_error(line.empty() ? "" : fmt::format("\r{}", line), !line.empty());
}

}  // namespace millrace
