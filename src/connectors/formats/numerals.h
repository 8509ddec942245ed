#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "connectors/formats/fields.h"
#include "millrace/formats/csv_io.h"

// Numbers as spreadsheets show them, with a currency sign, thousands or a decimal comma.
namespace millrace::formats {

struct NumberStyle {
  bool trusts_points() const {
    return mark == DecimalMark::kPoint || (mark == DecimalMark::kUnknown && !doubts_points);
  }

  DecimalMark mark = DecimalMark::kUnknown;

  // While the mark is unknown, these say what is made of a number that either mark would explain.
  bool doubts_points = false;  ///< 1.234 may be a thousand, and is refused.
  bool trusts_commas = false;  ///< 1,234 has three decimals, and is not refused.

  friend bool operator==(const NumberStyle&, const NumberStyle&) = default;
};

/// Sets an integer, decimal or floating-point field. Throws `BadValue`.
void read_number(std::string_view text, NumberStyle style, const ValueType& type, void* value);

struct MarkEvidence {
  DecimalMark mark = DecimalMark::kUnknown;  ///< The only one with which it is a number.
  bool is_ambiguous = false;                 ///< It is one number with a point, and another with a comma.
};

MarkEvidence mark_evidence(std::string_view text);

/// Whether the text is a number with either mark.
bool is_numeral(std::string_view text);

}  // namespace millrace::formats
