#include "connectors/postgres/row_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>
#include <utility>

#include "connectors/postgres/value_reader.h"

namespace millrace::postgres {

RowReader::RowReader(const formats::ValueType& row, std::vector<Column> columns, std::string_view source)
    : columns_(std::move(columns)) {
  try {
    for (const formats::Field& field : row.fields) {
      const std::optional<std::size_t> column = find_column(field.name, columns_);
      if (column) {
        require_readable(FieldShape::of(field), columns_[*column]);
        matches_.push_back({&field, &field.type(), *column});
      } else if (!field.has_default) {
        throw FatalError(describe_missing_column(field.name, columns_) +
                         ". A field may lack one if it is or_default()");
      }
    }
    if (matches_.empty()) throw FatalError("no field has a column");
  } catch (const FatalError& error) {
    throw FatalError(fmt::format("cannot read {}: {}", source, error.what()));
  }
}

std::vector<std::string> RowReader::columns_used() const {
  std::vector<std::string> names;
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    if (std::ranges::find(matches_, column, &Match::column) != matches_.end()) names.push_back(columns_[column].name);
  }
  return names;
}

void RowReader::read(const Cells& cells, void* row) const {
  for (const auto& [field, type, column] : matches_) {
    if (!cells[column] && field->has_default) continue;
    try {
      read_value(cells[column], *type, formats::member(row, *field));
    } catch (const formats::BadValue& error) {
      throw std::invalid_argument(error.within(columns_[column].name).describe("column"));
    }
  }
}

std::string RowReader::describe(const Cells& cells) const {
  std::vector<std::string> values;
  values.reserve(matches_.size());
  for (const Match& match : matches_)
    values.push_back(describe_value(columns_[match.column].name, cells[match.column]));
  return fmt::format("{{{}}}", fmt::join(values, ", "));
}

void get_cells(const Result& result, int row, Cells& cells) {
  cells.clear();
  for (int column = 0; column < PQnfields(result.get()); ++column) cells.push_back(result.value(row, column));
}

}  // namespace millrace::postgres
