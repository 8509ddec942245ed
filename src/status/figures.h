// Quantities and names as text.
#pragma once

#include <string>
#include <string_view>

#include "runner/job_status.h"

namespace millrace::status {

// These round to about three figures, as in "12.3M", "4.50 GB" and "3 min 20 s".
std::string short_count(double count);
std::string short_bytes(double bytes);
std::string short_time(runner::Seconds time);

/// Text from `JobDescription::shown` has no control characters, so this makes a string of DOT or Prometheus
/// alike. Neither has the escapes of JSON.
std::string in_quotes(std::string_view shown);

}  // namespace millrace::status
