#include "connectors/formats/dates.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <vector>

namespace millrace::formats {
namespace {

namespace chrono = std::chrono;

constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                   "may",       "june",     "july",     "august",
                                                   "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};

/// A number, or the name of a month, which has no digits.
struct DatePart {
  int value = 0;
  std::size_t digits = 0;
};

class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  /// The three parts of a date, in the order written.
  std::optional<std::array<DatePart, 3>> date() {
    if (name_among(kWeekdays) != 0) skip_any(" ,.");
    std::array<DatePart, 3> parts;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (i == 1 && !rest_.empty()) separator_ = rest_.front();
      if (i > 0) skip_any("-/., ");
      parts[i] = number();
      if (i == 0 && parts[0].digits == 8)
        return std::array<DatePart, 3>{
            {{parts[0].value / 10'000, 4}, {parts[0].value / 100 % 100, 2}, {parts[0].value % 100, 2}}};
      if (parts[i].digits == 0) parts[i].value = name_among(kMonths);
      if (parts[i].digits == 0 && parts[i].value == 0) return std::nullopt;
      if (i < 2 && parts[i].digits != 0) skip_one_of({"st", "nd", "rd", "th"});
    }
    return parts;
  }

  char separator() const { return separator_; }

  /// What follows the date: the time of day, and the zone's offset. Returns false for anything else.
  bool time(chrono::nanoseconds& time_of_day, chrono::minutes& offset) {
    if (rest_.empty()) return true;
    skip_any("T_:, ");
    DatePart hour = number();
    const DatePart minute = take(":") ? number() : DatePart();
    const DatePart second = take(":") ? number() : DatePart{0, 2};
    time_of_day = take(".") || take(",") ? fraction() : chrono::nanoseconds();
    skip_any(" \xE2\x80\xAF");  // The narrow space that some systems put before AM.
    const bool is_afternoon = take("pm");
    if (is_afternoon || take("am")) hour.value = hour.value > 12 ? 99 : hour.value % 12 + (is_afternoon ? 12 : 0);
    time_of_day +=
        chrono::hours(hour.value % 100) + chrono::minutes(minute.value % 100) + chrono::seconds(second.value % 100);
    const bool is_valid = (hour.digits == 1 || hour.digits == 2) && minute.digits == 2 && second.digits == 2 &&
                          hour.value < 24 && minute.value < 60 && second.value <= 60;
    return is_valid && zone(offset) && rest_.empty();
  }

 private:
  bool zone(chrono::minutes& offset) {
    skip_any(" ");
    skip_one_of({"z", "utc", "gmt"});
    const bool is_west = take("-");
    if (!is_west && !take("+")) return true;
    const DatePart first = number();
    const int hours = first.digits == 4 ? first.value / 100 : first.value;
    const int minutes = first.digits == 4 ? first.value % 100 : take(":") ? number().value : 0;
    offset = (is_west ? -1 : 1) * (chrono::hours(hours) + chrono::minutes(minutes));
    return first.digits != 0 && hours < 24 && minutes < 60;
  }

  bool has_digit() const { return !rest_.empty() && absl::ascii_isdigit(static_cast<unsigned char>(rest_.front())); }

  DatePart number() {
    DatePart part;
    for (; has_digit() && part.digits < 9; rest_.remove_prefix(1))
      part = {10 * part.value + (rest_.front() - '0'), part.digits + 1};
    return part;
  }

  chrono::nanoseconds fraction() {
    DatePart part = number();
    for (; part.digits < 9; ++part.digits) part.value *= 10;
    while (has_digit()) rest_.remove_prefix(1);
    return chrono::nanoseconds(part.value);
  }

  /// Takes three letters or more of a name, and returns its number from 1; or else 0.
  template <std::size_t N>
  int name_among(const std::array<std::string_view, N>& names) {
    const std::string_view word(
        rest_.begin(), std::ranges::find_if_not(rest_, [](unsigned char c) { return absl::ascii_isalpha(c); }));
    for (std::size_t i = 0; i < N && word.size() >= 3; ++i) {
      if (!absl::StartsWithIgnoreCase(names[i], word)) continue;
      rest_.remove_prefix(word.size());
      return static_cast<int>(i + 1);
    }
    return 0;
  }

  bool take(std::string_view word) {
    const bool is_there = !rest_.empty() &&
                          absl::ascii_tolower(static_cast<unsigned char>(rest_.front())) == word.front() &&
                          absl::StartsWithIgnoreCase(rest_, word);
    if (is_there) rest_.remove_prefix(word.size());
    return is_there;
  }

  void skip_one_of(std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) {
      if (take(word)) return;
    }
  }

  void skip_any(std::string_view characters) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(characters), rest_.size()));
  }

  std::string_view rest_;
  char separator_ = 0;
};

using DateParts = std::array<DatePart, 3>;

bool is_short_number(const DatePart& part) { return part.digits == 1 || part.digits == 2; }

/// Unless a year of four digits comes first, or the month has a name, the parts do not show which is which.
bool needs_order(const DateParts& parts) { return is_short_number(parts[0]) && is_short_number(parts[1]); }

/// Absent if a part has too many digits or too few for its place. The date need not be in the calendar.
std::optional<chrono::year_month_day> in_order(const DateParts& parts, DateOrder order) {
  const DatePart& year = parts[order == DateOrder::kYearFirst ? 0 : 2];
  const DatePart& month = parts[order == DateOrder::kMonthFirst ? 0 : 1];
  const DatePart& day = parts[order == DateOrder::kDayFirst ? 0 : order == DateOrder::kMonthFirst ? 1 : 2];
  if (!is_short_number(day) || month.digits > 2 || (year.digits != 2 && year.digits != 4)) return std::nullopt;
  const int century = year.digits == 4 ? 0 : year.value < 69 ? 2000 : 1900;  // As POSIX has it.
  return chrono::year(century + year.value) / month.value / day.value;
}

/// The length of the month is left out, so that a slip such as 31/02/26 is no evidence that the year comes first.
std::optional<chrono::year_month_day> plausibly_in_order(const DateParts& parts, DateOrder order) {
  const std::optional<chrono::year_month_day> date = in_order(parts, order);
  return date && date->month().ok() && date->day().ok() ? date : std::nullopt;
}

/// The one date that the parts can be, if there is any.
std::optional<chrono::year_month_day> in_any_order(std::string_view text, const DateParts& parts, char separator) {
  std::optional<chrono::year_month_day> found;
  std::vector<std::string> orders;
  bool is_ambiguous = false;
  for (const DateOrder order : kDateOrders) {
    const std::optional<chrono::year_month_day> date = plausibly_in_order(parts, order);
    // Where dots are written, the day comes before the month.
    if (!date || (found && order == DateOrder::kMonthFirst && separator == '.')) continue;
    is_ambiguous = is_ambiguous || (found && *found != *date);
    found = date;
    orders.push_back(FlagText<DateOrder>::format(order));
  }
  if (is_ambiguous)
    throw BadValue::of(text, fmt::format("is ambiguous. Set date_order to {}", fmt::join(orders, " or ")));
  return found;
}

chrono::year_month_day arrange(std::string_view text, const DateParts& parts, char separator, DateOrder order) {
  std::optional<chrono::year_month_day> date;
  if (!needs_order(parts)) {
    const bool is_year_first =
        parts[0].digits == 4 || (order == DateOrder::kYearFirst && parts[0].digits == 2 && is_short_number(parts[2]));
    const DateOrder otherwise = parts[0].digits == 0 ? DateOrder::kMonthFirst : DateOrder::kDayFirst;
    date = in_order(parts, is_year_first ? DateOrder::kYearFirst : otherwise);
  } else if (order == DateOrder::kUnknown) {
    date = in_any_order(text, parts, separator);
  } else {
    date = plausibly_in_order(parts, order);
    if (!date) {
      throw BadValue::of(
          text, fmt::format("is not a date in the column's date_order, {}", FlagText<DateOrder>::format(order)));
    }
  }
  if (!date) throw BadValue::of(text, "is not a date, such as 2026-01-31");
  return *date;
}

/// Parses only the form 2026-01-31, which is by far the commonest.
std::optional<chrono::year_month_day> plain_date(std::string_view text) {
  if (text.size() != 10 || text[4] != '-' || text[7] != '-') return std::nullopt;
  bool are_digits = true;
  const auto digit = [&](std::size_t at) {
    const int number = text[at] - '0';
    are_digits = are_digits && number >= 0 && number <= 9;
    return number;
  };
  const auto date = chrono::year(1000 * digit(0) + 100 * digit(1) + 10 * digit(2) + digit(3)) /
                    (10 * digit(5) + digit(6)) / (10 * digit(8) + digit(9));
  return are_digits && date.ok() ? std::optional(date) : std::nullopt;
}

}  // namespace

OrderEvidence order_evidence(std::string_view text) {
  const auto is_digit = [](unsigned char c) { return absl::ascii_isdigit(c); };
  const bool starts_with_year = text.size() >= 4 && std::ranges::all_of(text.substr(0, 4), is_digit);
  if (starts_with_year) return {};
  DateScanner scanner(text);
  const auto parts = scanner.date();
  OrderEvidence evidence{};
  if (!parts || !needs_order(*parts)) return evidence;
  for (std::size_t i = 0; i < kDateOrders.size(); ++i)
    evidence[i] = plausibly_in_order(*parts, kDateOrders[i]).has_value();
  return evidence;
}

bool is_date(std::string_view text) {
  DateScanner scanner(text);
  const auto parts = scanner.date();
  chrono::nanoseconds time_of_day{};
  chrono::minutes offset{};
  if (!parts || !scanner.time(time_of_day, offset)) return false;
  return std::ranges::any_of(kDateOrders,
                             [&](DateOrder order) { return plausibly_in_order(*parts, order).has_value(); });
}

void read_time(std::string_view text, DateOrder order, const ValueType& type, void* value) {
  std::optional<chrono::year_month_day> date = plain_date(text);
  chrono::nanoseconds time_of_day{};
  chrono::minutes offset{};
  if (!date) {
    DateScanner scanner(text);
    const auto parts = scanner.date();
    if (!parts || !scanner.time(time_of_day, offset)) {
      const bool is_count = !text.empty() && text.find_first_not_of("-.0123456789") == std::string_view::npos &&
                            text.find('-', 1) == std::string_view::npos;
      throw BadValue::of(text,
                         is_count ? "is a number, not a date; if it counts from the epoch, give the field an epoch_unit"
                                  : "is not a date or time, such as 2026-01-31 or 2026-01-31T12:00:00+01:00");
    }
    date = arrange(text, *parts, scanner.separator(), order);
    if (!date->ok()) throw BadValue::of(text, "is no day of the calendar");
  }
  const std::int64_t days = chrono::sys_days(*date).time_since_epoch().count();
  if (type.kind == Kind::kDate) as<std::int64_t>(value) = days;
  else
    set_nanoseconds(type, value,
                    Wide{days} * chrono::nanoseconds(chrono::days(1)).count() + (time_of_day - offset).count());
}

void write_time(const ValueType& type, const void* value, std::string& out) {
  const Wide nanoseconds = get_nanoseconds(type, value);
  const ValueType days_type{Kind::kDate, sizeof(std::int64_t), chrono::days(1)};
  std::int64_t days = 0;
  set_nanoseconds(days_type, &days, nanoseconds);
  out += detail::format_day(chrono::sys_days(chrono::days(days)));
  if (type.kind == Kind::kDate) return;
  const chrono::hh_mm_ss clock(
      chrono::nanoseconds(static_cast<std::int64_t>(nanoseconds - get_nanoseconds(days_type, &days))));
  fmt::format_to(std::back_inserter(out), "T{:02}:{:02}:{:02}.{:09}", clock.hours().count(), clock.minutes().count(),
                 clock.seconds().count(), clock.subseconds().count());
  const std::int64_t tick = type.tick.count();
  out.resize(out.size() - (tick % 1'000'000'000 == 0 ? 10 : tick % 1'000'000 == 0 ? 6 : tick % 1'000 == 0 ? 3 : 0));
  out.push_back('Z');
}

}  // namespace millrace::formats
