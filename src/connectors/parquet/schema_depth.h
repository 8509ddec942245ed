#pragma once

#include <arrow/io/interfaces.h>

namespace millrace::formats {

/// Throws `std::runtime_error` if a Parquet file's schema is nested too deeply to be opened. Arrow builds the schema by
/// recursion with no limit, and would overflow the stack. Any other fault of the file is left for Arrow to report.
void check_schema_depth(arrow::io::RandomAccessFile& file);

}  // namespace millrace::formats
