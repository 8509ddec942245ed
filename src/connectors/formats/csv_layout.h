#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "connectors/formats/conventions.h"
#include "connectors/formats/csv_scanner.h"
#include "millrace/formats/csv_io.h"

namespace millrace::formats {

/// What a CSV file's start says about the rest. Checkpoints hold it.
struct CsvLayout {
  /// Options that are set win over what was stored, so that a refusal's advice also works for a job that resumes.
  static CsvLayout from_bytes(const Bytes& bytes, const CsvReadOptions& options);
  Bytes to_bytes() const;

  /// How many columns there are up to the last that has a name.
  std::size_t named_width() const;

  CsvDialect dialect{};
  std::vector<std::string> names{};
  std::size_t usual_width = 0;    ///< The cells in a row, which differ from the names if lines end in a delimiter.
  bool is_padded = false;         ///< Its header has spaces around names, so those around text mean nothing either.
  bool is_header_quoted = false;  ///< Its first name is.
  FileConventions conventions{};
};

/// Returns `found`, with whatever the options set in place of what was detected.
CsvDialect with_options(CsvDialect found, const CsvReadOptions& options);

/// A column of the file, and the field that it fills.
struct BoundColumn {
  std::size_t index;
  const Field* field;
  const ValueType* type;
  Kind kind;  ///< For an optional field, this is the kind of its value.
  bool is_text;
  bool is_required;
  Conventions conventions;
};

/// Returns the fields' columns, in the order of the fields. Throws `std::runtime_error` if two columns are named like
/// one field.
std::vector<BoundColumn> bind_columns(const ValueType& row, const CsvLayout& layout);

/// How some cells suit the columns that are not text.
struct ValueCount {
  std::size_t columns = 0;
  std::size_t values = 0;
  std::size_t nulls = 0;  ///< Only nulls in fields that allow one are counted.
};

ValueCount count_values(std::span<const Cell> cells, const std::vector<BoundColumn>& columns);

inline bool is_blank(const Cell& cell) { return !cell.is_quoted && trimmed(cell.text).empty(); }

/// Whether the text stands for null in a column that is not text.
bool says_null(std::string_view text);

}  // namespace millrace::formats
