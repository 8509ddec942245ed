#include "connectors/parquet/field_sources.h"

#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <set>
#include <utility>

#include "connectors/parquet/column_readers.h"

namespace millrace::formats {
namespace {

using From = FieldSource::From;

void take_from_column(const ParquetFile& file, const parquet::arrow::SchemaField& column, FieldSource& source) {
  if (!column.is_leaf()) return;
  const parquet::ColumnDescriptor& stored = *file.metadata()->schema()->Column(column.column_index);
  if (stored.max_repetition_level() > 0 || stored.max_definition_level() > 1) return;
  std::optional<Conversion> conversion = find_conversion(stored, *file.zoned_type(*column.field), *source.field);
  if (!conversion) return;
  source.from = From::kColumn;
  source.column = column.column_index;
  source.conversion = *std::move(conversion);
}

void take_from_folder(const FolderColumn& folder, const Conventions& conventions, FieldSource& source) {
  if (!folder.value) {
    source.from = From::kNullFolder;
    return;
  }
  const ValueType& type = without_optional(source.field->type());
  const std::shared_ptr<arrow::Array> text = check(arrow::MakeArrayFromScalar(arrow::StringScalar(*folder.value), 1));
  ReadContext context{conventions};
  try {
    read_column(*text, *source.field, type, context)(0, source.folder_value.as_type(type));
    source.from = From::kFolder;
  } catch (const BadValue&) {
    source.from = From::kOther;  // The general reader reports it for each row.
  }
}

}  // namespace

std::vector<FieldSource> find_sources(const ParquetFile& file, const ValueType& row, const Conventions& conventions) {
  const std::vector<parquet::arrow::SchemaField>& columns = file.columns();
  const std::vector<std::string> names = names_of(columns);
  std::vector<FieldSource> sources;
  sources.reserve(row.fields.size());
  for (const Field& field : row.fields) {
    FieldSource& source = sources.emplace_back(FieldSource{.field = &field, .fill = find_filler(field)});
    const int index = find_name(field, names);
    const auto folder = std::ranges::find(file.folders(), &field, &FolderColumn::field);
    if (index < 0 && folder == file.folders().end()) {
      if (!is_required(field)) source.from = From::kNowhere;
    } else if (source.fill == nullptr) {
      source.from = From::kOther;
    } else if (index >= 0) {
      take_from_column(file, columns[static_cast<std::size_t>(index)], source);
    } else {
      take_from_folder(*folder, conventions, source);
    }
  }
  return sources;
}

bool are_flat(const std::vector<FieldSource>& sources) {
  std::set<int> columns;
  for (const FieldSource& source : sources) {
    if (source.from == From::kOther) return false;
    if (source.from == From::kColumn && !columns.insert(source.column).second) return false;
  }
  // Without a column, nothing would confirm the count of rows that the footer claims.
  return !columns.empty();
}

}  // namespace millrace::formats
