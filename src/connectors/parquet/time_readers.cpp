// Columns of dates, timestamps, times of day and durations.
#include <absl/strings/match.h>
#include <absl/time/time.h>
#include <arrow/array.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <array>
#include <cstring>
#include <limits>

#include "base/loaded_libraries.h"
#include "connectors/parquet/scalar_readers.h"

namespace millrace::formats {
namespace {

template <class Type>
std::chrono::nanoseconds tick_of_column(const arrow::Array& array) {
  return tick_of(static_cast<const Type&>(*array.type()).unit());
}

/// Arrow names a zone as the time zone database does, or by an offset such as +01:00.
absl::TimeZone load_zone(const std::string& name) {
  if (is_utc(name)) return absl::UTCTimeZone();
  static const RE2 offset(R"(([-+])([01]\d|2[0-3]):?([0-5]\d))");
  char sign = 0;
  int hours = 0;
  int minutes = 0;
  if (RE2::FullMatch(name, offset, &sign, &hours, &minutes))
    return absl::FixedTimeZone((sign == '-' ? -60 : 60) * ((60 * hours) + minutes));
  // Abseil would also take any path, or "localtime", which differs from one worker to another.
  static const RE2 database_name(R"([A-Z][-+\w]*(?:/[-+\w]+)*)");
  if (RE2::FullMatch(name, database_name)) {
    absl::TimeZone zone;
    if (absl::LoadTimeZone(name, &zone)) return zone;
    // A bundle has a copy of the database, for a machine that has none.
    const std::string copy = detail::find_beside_library("libabsl_time_zone.", "../share/zoneinfo/" + name);
    if (!copy.empty() && absl::LoadTimeZone(copy, &zone)) return zone;
  }
  throw BadValue(
      fmt::format("its dates depend on the time zone {:?}, which this machine does not know; install tzdata, "
                  "or make the field a millrace::Timestamp",
                  name));
}

/// DuckDB and PostgreSQL store the infinite dates and times as the extremes of their integers.
template <class Count>
bool is_infinite(Count count) {
  return count == std::numeric_limits<Count>::max() || count <= -std::numeric_limits<Count>::max();
}

template <class Count>
Count finite(Count count) {
  if (is_infinite(count)) {
    throw BadValue(fmt::format("it is {}infinity, which no date or time is; to read it, make the field a std::string",
                               count < 0 ? "-" : ""));
  }
  return count;
}

/// `zone` is empty for a time as a wall clock shows it, and for a date.
template <class Count>
ColumnReader instants_as_text(const Count* counts, const ValueType& column, const std::string& zone) {
  return [counts, column, has_zone = !zone.empty()](std::int64_t row, void* value) {
    auto& text = as<std::string>(value);
    const std::int64_t count = counts[row];
    if (is_infinite(counts[row])) {
      text = count < 0 ? "-infinity" : "infinity";
      return;
    }
    text.clear();
    write_time(column, &count, text);
    if (!has_zone && text.ends_with('Z')) text.pop_back();
  };
}

/// The date of an instant is the one on the calendar in its column's zone.
template <class Count>
ColumnReader instants_as_dates(const Count* counts, std::chrono::nanoseconds tick, const std::string& zone_name,
                               const ValueType& type) {
  if (tick == kOneDay) {
    return [counts, &type](std::int64_t row, void* value) {
      constexpr auto kFirst = kFirstDay.time_since_epoch().count();
      constexpr auto kLast = kLastDay.time_since_epoch().count();
      if (counts[row] >= kFirst && counts[row] <= kLast) {
        as<std::int64_t>(value) = counts[row];
      } else {
        set_nanoseconds(type, value, Wide{finite(counts[row])} * kOneDay.count());
      }
    };
  }
  const absl::TimeZone zone = load_zone(zone_name);
  if (zone == absl::UTCTimeZone()) {
    return [counts, tick, &type](std::int64_t row, void* value) {
      set_nanoseconds(type, value, Wide{finite(counts[row])} * tick.count());
    };
  }
  return [counts, tick, zone, &type](std::int64_t row, void* value) {
    const Count count = finite(counts[row]);
    const std::chrono::nanoseconds offset =
        std::chrono::seconds(zone.At(absl::UnixEpoch() + (absl::FromChrono(tick) * count)).offset);
    set_nanoseconds(type, value, (Wide{count} * tick.count()) + offset.count());
  };
}

template <class Count>
ColumnReader from_instants(const arrow::Array& array, const ValueType& column, const std::string& zone,
                           const ValueType& type) {
  const auto* counts = array.data()->GetValues<Count>(1);
  if (type.kind == Kind::kText) return instants_as_text(counts, column, zone);
  if (type.kind == Kind::kDate) return instants_as_dates(counts, column.tick, zone, type);
  if (type.kind != Kind::kTime) refuse_column(array, "; make that a millrace::Timestamp or a std::chrono::sys_days");
  if (column.tick == type.tick)
    return [counts](std::int64_t row, void* value) { as<std::int64_t>(value) = finite(counts[row]); };
  return [counts, tick = column.tick, &type](std::int64_t row, void* value) {
    set_nanoseconds(type, value, Wide{finite(counts[row])} * tick.count());
  };
}

/// Formats a span as in 13:45:30.5. The hours may be more than 24.
std::string clock_text(Wide nanoseconds) {
  constexpr Wide kMinute = 60'000'000'000;
  const Wide size = nanoseconds < 0 ? -nanoseconds : nanoseconds;
  return fmt::format("{}{:02}:{:02}:{}{}", nanoseconds < 0 ? "-" : "", size / kMinute / 60, size / kMinute % 60,
                     size % kMinute < kMinute / 6 ? "0" : "", Decimal::from_units(size % kMinute, 9));
}

/// `get(row)` gives nanoseconds. A number is refused, since nothing would say what it counts.
template <class Get>
ColumnReader convert_spans(const arrow::Array& array, const ValueType& type, Get get) {
  if (type.kind == Kind::kText)
    return [get](std::int64_t row, void* value) { as<std::string>(value) = clock_text(get(row)); };
  if (type.kind != Kind::kDuration) refuse_column(array, "; make that a duration, such as std::chrono::microseconds");
  return [get, &type](std::int64_t row, void* value) { set_duration(type, value, get(row)); };
}

/// A time of day is read as the span since midnight.
template <class Type>
ColumnReader from_spans(const arrow::Array& array, const ValueType& type) {
  const auto* counts = array.data()->GetValues<typename Type::c_type>(1);
  return convert_spans(array, type, [counts, tick = tick_of_column<Type>(array)](std::int64_t row) {
    return Wide{counts[row]} * tick.count();
  });
}

}  // namespace

std::chrono::nanoseconds tick_of(arrow::TimeUnit::type unit) {
  constexpr std::array<std::int64_t, 4> kTicks{1'000'000'000, 1'000'000, 1'000, 1};
  return std::chrono::nanoseconds(kTicks.at(unit));
}

bool is_utc(std::string_view zone) { return zone.empty() || zone == "Z" || absl::EqualsIgnoreCase(zone, "UTC"); }

ColumnReader read_intervals(const arrow::Array& array, const ValueType& type) {
  struct Interval {
    std::uint32_t months;
    std::uint32_t days;
    std::uint32_t milliseconds;
  };
  const auto& intervals = static_cast<const arrow::FixedSizeBinaryArray&>(array);
  if (intervals.byte_width() != sizeof(Interval)) refuse_column(array);
  return convert_spans(array, type, [&intervals](std::int64_t row) {
    Interval interval{};
    std::memcpy(&interval, intervals.GetValue(row), sizeof interval);
    if (interval.months != 0)
      throw BadValue(fmt::format("an interval of {} months has no fixed length", interval.months));
    return (Wide{interval.days} * kOneDay.count()) + (Wide{interval.milliseconds} * 1'000'000);
  });
}

ColumnReader read_times(const arrow::Array& array, const ValueType& type) {
  constexpr std::size_t kSize = sizeof(std::int64_t);
  switch (array.type_id()) {
    case arrow::Type::DATE32:
      return from_instants<std::int32_t>(array, {Kind::kDate, kSize, kOneDay}, "", type);
    case arrow::Type::DATE64:
      return from_instants<std::int64_t>(array, {Kind::kDate, kSize, std::chrono::milliseconds(1)}, "", type);
    case arrow::Type::TIMESTAMP:
      return from_instants<std::int64_t>(array, {Kind::kTime, kSize, tick_of_column<arrow::TimestampType>(array)},
                                         static_cast<const arrow::TimestampType&>(*array.type()).timezone(), type);
    case arrow::Type::TIME32:
      return from_spans<arrow::Time32Type>(array, type);
    case arrow::Type::TIME64:
      return from_spans<arrow::Time64Type>(array, type);
    case arrow::Type::DURATION:
      return from_spans<arrow::DurationType>(array, type);
    default:
      refuse_column(array);
  }
}

}  // namespace millrace::formats
