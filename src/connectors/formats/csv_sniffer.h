#pragma once

#include "connectors/formats/text_pieces.h"
#include "millrace/formats/csv_io.h"

namespace millrace::formats {

/// Finds a file's `CsvLayout` from its header and first rows, and skips to those. Throws `std::runtime_error`.
TextCutter::Start sniff_csv(const FileInfo& file, BlockReader& reader, const ValueType& row,
                            const CsvReadOptions& options);

TextCutter csv_cutter(const ValueType& row, const CsvReadOptions& options);

}  // namespace millrace::formats
