// Any text is a time or a bad value, and a time that was read is the same once it has been written and read again.
#include "connectors/formats/dates.h"
#include "fuzz/target.h"

namespace millrace::test {
namespace {

template <class Time>
void check(std::string_view text, DateOrder order) {
  const detail::ValueType& type = detail::value_type<Time>();
  Time time;
  std::string written;
  try {
    formats::read_time(text, order, type, &time);
    formats::write_time(type, &time, written);
  } catch (const formats::BadValue&) {
    return;
  }
  Time again;
  formats::read_time(written, DateOrder::kUnknown, type, &again);
  require(again == time);
}

}  // namespace

void fuzz(std::string_view input) {
  const auto order = static_cast<DateOrder>(take_choice(input) % 4);
  check<std::chrono::sys_days>(input, order);
  check<Timestamp>(input, order);
  check<std::chrono::sys_time<std::chrono::nanoseconds>>(input, order);
  check<std::chrono::sys_seconds>(input, order);
  formats::order_evidence(input);
  formats::is_date(input);
}

}  // namespace millrace::test
