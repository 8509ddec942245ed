#pragma once

#include <vector>

#include "connectors/parquet/chunk_pages.h"
#include "connectors/parquet/field_sources.h"
#include "millrace/formats/row_filter.h"

// These functions rule out parts of a file that hold no row for a filter. When in doubt they keep a part, since each
// row that is read is tested too.
namespace millrace::formats {

/// Judges by the file's folders, and by the statistics in its footer.
bool group_may_match(const ParquetFile& file, const std::vector<FieldSource>& sources, const detail::RowFilter& filter,
                     int group);

/// Judges by the statistics of pages. The ranges that it returns are in order, and none is empty.
std::vector<RowRange> rows_that_may_match(ParquetFile& file, const std::vector<FieldSource>& sources,
                                          const detail::RowFilter& filter, int group, RowRange among);

}  // namespace millrace::formats
