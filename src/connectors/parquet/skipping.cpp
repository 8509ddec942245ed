#include "connectors/parquet/skipping.h"

#include <algorithm>
#include <optional>

namespace millrace::formats {
namespace {

using detail::FieldCondition;

/// Early writers compared all values as signed, and bytes too. Later ones say that they use each type's own order.
bool has_known_order(const parquet::ColumnDescriptor& column) {
  if (column.sort_order() == parquet::SortOrder::UNKNOWN) return false;
  if (column.column_order().get_order() == parquet::ColumnOrder::TYPE_DEFINED_ORDER) return true;
  return column.sort_order() == parquet::SortOrder::SIGNED && column.physical_type() != parquet::Type::BYTE_ARRAY &&
         column.physical_type() != parquet::Type::FIXED_LEN_BYTE_ARRAY;
}

/// A bound on text may be cut short, even within a character. It is still a bound on the bytes.
std::optional<ScalarValue> convert_bound(const std::string& stored, const Conversion& conversion) {
  if (conversion.is_text()) return ScalarValue{.text = stored};
  if (stored.size() != conversion.stored_size) return std::nullopt;
  ScalarValue bound;
  if (!conversion.convert) {
    stored.copy(reinterpret_cast<char*>(bound.cell.data()), stored.size());
    return bound;
  }
  try {
    conversion.convert(stored, bound.cell.data());
    return bound;
  } catch (const BadValue&) {
    return std::nullopt;
  }
}

bool values_may_match(const parquet::EncodedStatistics& statistics, std::int64_t rows, const FieldSource& source,
                      const FieldCondition& condition) {
  // A null matches nothing, but the default that stands in for it may.
  if (source.field->has_default && (!statistics.has_null_count || statistics.null_count != 0)) return true;
  if (!statistics.has_min || !statistics.has_max) return !statistics.has_null_count || statistics.null_count != rows;
  const std::optional<ScalarValue> least = convert_bound(statistics.min(), source.conversion);
  const std::optional<ScalarValue> most = convert_bound(statistics.max(), source.conversion);
  const ValueType& type = without_optional(source.field->type());
  return !least || !most || condition.may_hold_between(least->as_type(type), most->as_type(type));
}

/// Returns null unless the field's column has statistics that can be trusted.
std::shared_ptr<parquet::EncodedStatistics> chunk_statistics(const ParquetFile& file, const FieldSource& source,
                                                             int group) {
  if (source.from != FieldSource::From::kColumn) return nullptr;
  if (!has_known_order(*file.metadata()->schema()->Column(source.column))) return nullptr;
  return file.metadata()->RowGroup(group)->ColumnChunk(source.column)->encoded_statistics();
}

/// Both the ranges and the gaps are in order.
std::vector<RowRange> without_gaps(const std::vector<RowRange>& ranges, std::span<const RowRange> gaps) {
  std::vector<RowRange> left;
  for (RowRange range : ranges) {
    for (; !gaps.empty() && gaps.front().begin < range.end; gaps = gaps.subspan(1)) {
      if (gaps.front().begin > range.begin) left.push_back({range.begin, gaps.front().begin});
      range.begin = std::max(range.begin, gaps.front().end);
      if (range.begin >= range.end) break;
    }
    if (range.begin < range.end) left.push_back(range);
  }
  return left;
}

}  // namespace

bool group_may_match(const ParquetFile& file, const std::vector<FieldSource>& sources, const detail::RowFilter& filter,
                     int group) {
  return std::ranges::all_of(filter.conditions, [&](const FieldCondition& condition) {
    const FieldSource& source = sources[condition.field];
    if (source.from == FieldSource::From::kNullFolder) return source.field->has_default;
    if (source.from == FieldSource::From::kFolder) {
      const void* const value = source.folder_value.as_type(without_optional(source.field->type()));
      return condition.may_hold_between(value, value);
    }
    const auto statistics = chunk_statistics(file, source, group);
    return !statistics ||
           values_may_match(*statistics, file.metadata()->RowGroup(group)->num_rows(), source, condition);
  });
}

std::vector<RowRange> rows_that_may_match(ParquetFile& file, const std::vector<FieldSource>& sources,
                                          const detail::RowFilter& filter, int group, RowRange among) {
  std::vector<RowRange> ranges{among};
  for (const FieldCondition& condition : filter.conditions) {
    const FieldSource& source = sources[condition.field];
    // Arrow withholds the statistics of writers that are known to get them wrong, and that goes for their pages too.
    if (ranges.empty() || !chunk_statistics(file, source, group)) continue;
    std::vector<RowRange> gaps;
    for (const auto& [rows, statistics] : summarize_pages(file, group, source.column)) {
      if (rows.begin < rows.end && !values_may_match(statistics, rows.end - rows.begin, source, condition))
        gaps.push_back(rows);
    }
    ranges = without_gaps(ranges, gaps);
  }
  return ranges;
}

}  // namespace millrace::formats
