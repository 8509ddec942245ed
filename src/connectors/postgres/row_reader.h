#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/types.h"
#include "millrace/postgres/blocks.h"

namespace millrace::postgres {

/// Fills structs from rows that have certain columns.
class RowReader {
 public:
  /// Throws `FatalError`, which names `source`, if a field has no column or one of the wrong type.
  RowReader(const formats::ValueType& row, std::vector<Column> columns, std::string_view source);

  const std::vector<Column>& columns() const { return columns_; }

  /// Returns the names of the columns that fields take.
  std::vector<std::string> columns_used() const;

  /// The row must be new. Throws `std::invalid_argument`, which names the column.
  void read(const Cells& cells, void* row) const;

  /// Shows the values that fields take, as `{id: 7, name: Ann}`.
  std::string describe(const Cells& cells) const;

 private:
  struct Match {
    const formats::Field* field;
    const formats::ValueType* type;
    std::size_t column;
  };

  std::vector<Column> columns_;
  std::vector<Match> matches_;
};

/// Replaces the cells with one row of the result.
void get_cells(const Result& result, int row, Cells& cells);

}  // namespace millrace::postgres
