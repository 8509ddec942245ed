#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "connectors/formats/csv_layout.h"
#include "connectors/formats/folder_columns.h"

namespace millrace::formats {

inline constexpr int kMostLinesAboveHeader = 100;

/// A file's delimiter and the names of its columns, and where its rows start.
struct CsvHeader {
  CsvLayout layout{};
  std::size_t end = 0;
};

/// `head` is the start of the file, and ends in a line ending. Throws `std::runtime_error` if it has no header that
/// suits the row, or if which line or delimiter is meant is not certain.
CsvHeader find_csv_header(std::string_view head, const ValueType& row, const std::vector<FolderColumn>& folders,
                          const CsvReadOptions& options);

}  // namespace millrace::formats
