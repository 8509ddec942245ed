#pragma once

#include <array>
#include <string>
#include <string_view>

#include "connectors/formats/fields.h"
#include "millrace/formats/read_rows.h"

// Dates and times, as text.
namespace millrace::formats {

/// Sets a time, which is in UTC unless it says otherwise; or a date, which is the one written. Throws `BadValue`.
void read_time(std::string_view text, DateOrder order, const ValueType& type, void* value);

inline constexpr std::array<DateOrder, 3> kDateOrders{DateOrder::kDayFirst, DateOrder::kMonthFirst,
                                                      DateOrder::kYearFirst};

/// For each of `kDateOrders`, whether the text is a date in it. All are false for a date that shows its own order.
using OrderEvidence = std::array<bool, kDateOrders.size()>;

OrderEvidence order_evidence(std::string_view text);

/// Whether the text has the form of a date or time, in any order.
bool is_date(std::string_view text);

/// Writes the time as in RFC 3339, in UTC. Throws `BadValue` for a year that has no four digits.
void write_time(const ValueType& type, const void* value, std::string& out);

}  // namespace millrace::formats
