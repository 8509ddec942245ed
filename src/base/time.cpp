#include "millrace/base/time.h"

#include <fmt/format.h>

#include <ostream>

namespace millrace {

std::string format_time(Timestamp time) {
  using std::chrono::sys_days;
  using std::chrono::year;
  if (time < sys_days(year(0) / 1 / 1) || time >= sys_days(year(10000) / 1 / 1)) {
    return fmt::format("{}ms", time.time_since_epoch().count());
  }
  const sys_days day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

std::ostream& operator<<(std::ostream& out, const Window& window) {
  if (window.is_global()) return out << "the global window";
  return out << '[' << format_time(window.start) << ", " << format_time(window.end) << ')';
}

}  // namespace millrace
