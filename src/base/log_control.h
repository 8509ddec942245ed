// What the library itself may do with the log, beyond writing to it.
#pragma once

#include <functional>
#include <source_location>
#include <string_view>

#include "millrace/base/log.h"

namespace millrace::detail {

/// Chooses whether the default sink writes each message as one JSON object on a line, or as text.
void set_log_as_json(bool is_json);
bool logs_as_json();

std::string_view name_of_level(LogLevel level);

/// Hears every warning and error of the process while it lives, whatever the sink and the level.
class WarningListener {
 public:
  /// It is called from any thread, one call at a time, and must not log.
  using Hear = std::function<void(LogLevel level, std::string_view message, const std::source_location& line)>;

  explicit WarningListener(Hear hear);
  WarningListener(const WarningListener&) = delete;
  WarningListener& operator=(const WarningListener&) = delete;
  ~WarningListener();

 private:
  Hear hear_;
};

}  // namespace millrace::detail
