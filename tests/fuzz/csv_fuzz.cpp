// Any file gives rows and faults, whatever its pieces, and its rows can be written and read back.
#include <cmath>

#include "connectors/formats/csv_sniffer.h"
#include "fuzz/table_reading.h"
#include "millrace/coders/decimal.h"
#include "millrace/formats/csv_io.h"

namespace millrace::test {
namespace {

struct Row {
  std::string name;
  std::int32_t count = 0;
  std::optional<double> price;
  std::optional<std::chrono::sys_days> day;
  std::optional<Decimal> amount;
};

Table<Row> read(std::string_view text, const CsvReadOptions& options) {
  const detail::ValueType& type = detail::row_type<Row>();
  return read_table_twice<Row>(text, formats::csv_cutter(type, options), detail::csv_format(type, options));
}

CsvReadOptions options_for(unsigned choice) {
  CsvReadOptions options;
  options.has_header = (choice & 1U) == 0;
  options.allows_ragged_rows = (choice & 2U) != 0;
  options.strips_formula_guards = (choice & 4U) != 0;
  if ((choice & 8U) != 0) options.escape = '\\';
  if ((choice & 16U) != 0) options.quote = (choice & 128U) != 0 ? CsvCharacter::kNone : '\'';
  if ((choice & 32U) != 0) options.skip_lines = 1;
  if ((choice & 64U) != 0) options.encoding = "ISO-8859-1";
  return options;
}

}  // namespace

void fuzz(std::string_view input) {
  const CsvReadOptions options = options_for(take_choice(input));
  Table<Row> table = read(input, options);
  // A NaN has many encodings, and text with zero bytes is taken for UTF-16.
  std::erase_if(table.rows, [](const Row& row) {
    return std::isnan(row.price.value_or(0)) || row.name.find('\0') != std::string::npos;
  });

  const CsvWriteOptions unguarded{.guards_formulas = false};
  std::string written = detail::csv_header(detail::row_type<Row>(), unguarded) + "\n";
  for (const Row& row : table.rows) {
    std::string line;
    detail::write_csv_row(detail::row_type<Row>(), &row, unguarded, line);
    written += line + "\n";
  }
  const Table<Row> again = read(written, {.quote = '"', .escape = CsvCharacter::kNone});
  require(!again.has_fault && again.encoded_rows() == table.encoded_rows());
}

}  // namespace millrace::test
