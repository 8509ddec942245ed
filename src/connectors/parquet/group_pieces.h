#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connectors/parquet/chunk_pages.h"
#include "connectors/parquet/field_sources.h"
#include "millrace/formats/row_filter.h"

// A piece of a Parquet file is a row group, or some rows of a giant one. Its `position` is the group's index. Its
// `layout` is empty for a whole group, and otherwise holds the first row and the end as two varints.
namespace millrace::formats {

/// A piece with this position is a small file that is still to be cut. Its reader does that, and so opens it only once.
inline constexpr std::int64_t kWholeFile = -1;

/// Returns the pieces that may have rows for the filter. Throws `BadValue` for a column that cannot fit its field.
std::vector<detail::FilePiece> cut_into_pieces(ParquetFile& file, const ValueType& row,
                                               const std::vector<FieldSource>& sources,
                                               const detail::RowFilter& filter);

/// Says why a file could not be opened or cut. Call only inside a `catch` block.
std::string fault_of_file(const FileInfo& file);

/// The rows of its group that a piece has. For a whole group, the end is the largest number.
RowRange rows_of(const detail::FilePiece& piece);

}  // namespace millrace::formats
