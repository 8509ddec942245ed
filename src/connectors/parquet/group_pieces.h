#pragma once

#include <vector>

#include "connectors/parquet/chunk_pages.h"
#include "connectors/parquet/field_sources.h"
#include "millrace/formats/row_filter.h"

// A piece of a Parquet file is a row group, or some rows of a giant one. Its `position` is the group's index. Its
// `layout` is empty for a whole group, and otherwise holds the first row and the end as two varints.
namespace millrace::formats {

/// Returns the pieces that may have rows for the filter.
std::vector<detail::FilePiece> cut_into_pieces(const ParquetFile& file, const std::vector<FieldSource>& sources,
                                               const detail::RowFilter& filter);

/// The rows of its group that a piece has. For a whole group, the end is the largest number.
RowRange rows_of(const detail::FilePiece& piece);

}  // namespace millrace::formats
