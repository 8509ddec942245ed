#include "millrace/base/log.h"

#include <cstdio>
#include <mutex>
#include <utility>

namespace millrace {
namespace {

void write_to_standard_error(LogLevel level, std::string_view message) {
  if (level == LogLevel::kInfo) return;
  std::fprintf(stderr, "%s: %.*s\n", level == LogLevel::kError ? "error" : "warning", static_cast<int>(message.size()),
               message.data());
}

struct Logger {
  std::mutex mutex;
  LogSink sink = write_to_standard_error;
};

// Never destroyed: a pipeline with static storage may log while the process exits.
Logger& logger() {
  static auto* const instance = new Logger;
  return *instance;
}

}  // namespace

LogSink set_log_sink(LogSink sink) {
  const std::scoped_lock lock(logger().mutex);
  return std::exchange(logger().sink, std::move(sink));
}

void log(LogLevel level, std::string_view message) {
  const std::scoped_lock lock(logger().mutex);
  if (logger().sink) logger().sink(level, message);
}

}  // namespace millrace
