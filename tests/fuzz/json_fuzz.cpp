// Any file gives rows and faults, whatever its pieces, and its rows can be written and read back.
#include <map>

#include "connectors/formats/json_layout.h"
#include "fuzz/table_reading.h"
#include "millrace/coders/decimal.h"
#include "millrace/formats/json_io.h"

namespace millrace::test {
namespace {

struct Row {
  std::string name;
  std::int32_t count = 0;
  std::optional<double> price;
  std::optional<std::chrono::sys_days> day;
  std::optional<Decimal> amount;
  std::optional<RawJson> raw;
  std::optional<Bytes> data;
  std::map<std::string, std::vector<std::optional<std::uint8_t>>> tags;
  std::vector<Row> parts;
};

}  // namespace

void fuzz(std::string_view input) {
  const JsonReadOptions options{.date_order = static_cast<DateOrder>(take_choice(input) % 4)};
  const detail::ValueType& type = detail::row_type<Row>();
  Table<Row> table =
      read_table_twice<Row>(input, formats::json_cutter(type, options), detail::json_format(type, options));
  try {
    table.rows.push_back(from_json<Row>(input, options));
  } catch (const std::invalid_argument&) {
    table.has_fault = true;
  }
  for (const Row& row : table.rows) {
    const std::string written = to_json(row);
    require(written.find_first_of("\r\n") == std::string::npos);
    require(to_json(from_json<Row>(written)) == written);
  }
}

}  // namespace millrace::test
