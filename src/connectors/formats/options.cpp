#include <array>
#include <stdexcept>

#include "connectors/formats/fields.h"
#include "millrace/formats/csv_io.h"
#include "millrace/formats/json_io.h"

namespace millrace {
namespace {

template <class Options>
void declare_text_options(Options& options, Flags& flags) {
  flags.add_unless_taken("date_order", options.date_order,
                         "Of dates like 03/04/26: day_first, month_first or year_first");
  flags.add_unless_taken("decimal_mark", options.decimal_mark, "Of numbers in text: point or comma");
  flags.add_unless_taken("encoding", options.encoding, "Of the input, such as windows-1252 or UTF-16");
}

}  // namespace

DateOrder FlagText<DateOrder>::parse(std::string_view text) {
  for (const DateOrder order :
       {DateOrder::kUnknown, DateOrder::kDayFirst, DateOrder::kMonthFirst, DateOrder::kYearFirst}) {
    if (formats::are_same_name(text, format(order))) return order;
  }
  throw std::invalid_argument("day_first, month_first, year_first or auto");
}

std::string FlagText<DateOrder>::format(DateOrder order) {
  constexpr std::array kNames{"auto", "day_first", "month_first", "year_first"};
  return kNames.at(static_cast<std::size_t>(order));
}

DecimalMark FlagText<DecimalMark>::parse(std::string_view text) {
  for (const DecimalMark mark : {DecimalMark::kUnknown, DecimalMark::kPoint, DecimalMark::kComma}) {
    if (formats::are_same_name(text, format(mark))) return mark;
  }
  throw std::invalid_argument("point, comma or auto");
}

std::string FlagText<DecimalMark>::format(DecimalMark mark) {
  return mark == DecimalMark::kUnknown ? "auto" : mark == DecimalMark::kPoint ? "point" : "comma";
}

CsvCharacter FlagText<CsvCharacter>::parse(std::string_view text) {
  if (text == "none") return CsvCharacter::kNone;
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "backslash") return '\\';
  if (text.size() != 1) throw std::invalid_argument("one ASCII character, tab, backslash or none");
  return text.front();
}

std::string FlagText<CsvCharacter>::format(CsvCharacter character) {
  if (character == CsvCharacter::kNone) return "none";
  return character == '\t' ? "tab" : std::string(1, character);
}

void CsvReadOptions::declare(Flags& flags) {
  declare_text_options(*this, flags);
  flags.add_unless_taken("delimiter", delimiter, "Between the values of CSV; by default, found from each file");
  flags.add_unless_taken("quote", quote, "Around values of CSV, or none if quotes are plain text");
  flags.add_unless_taken("escape", escape, "Before a quote or delimiter that is part of a value, such as backslash");
  flags.add_unless_taken("has_header", has_header, "Whether CSV names its columns");
  flags.add_unless_taken("skip_lines", skip_lines, "How many lines are above the header; by default, found");
  flags.add_unless_taken("allows_ragged_rows", allows_ragged_rows,
                         "Take rows that add or omit empty values at the end");
}

void JsonReadOptions::declare(Flags& flags) { declare_text_options(*this, flags); }

}  // namespace millrace
