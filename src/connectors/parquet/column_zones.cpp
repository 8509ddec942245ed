#include "connectors/parquet/column_zones.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <optional>
#include <stdexcept>
#include <vector>

#include "millrace/formats/json_io.h"

namespace millrace::formats {
namespace {

struct PandasNotes {
  struct Details {
    std::optional<std::string> timezone;
  };
  struct Column {
    std::optional<std::string> field_name;
    std::optional<Details> metadata;
  };
  std::vector<Column> columns;
};

PandasNotes pandas_notes(const arrow::KeyValueMetadata* notes) {
  const int index = notes == nullptr ? -1 : notes->FindKey("pandas");
  if (index < 0) return {};
  try {
    return from_json<PandasNotes>(notes->value(index));
  } catch (const std::invalid_argument&) {
    return {};  // The file is valid Parquet whatever its notes are.
  }
}

}  // namespace

std::map<std::string, std::string> noted_zones(const arrow::KeyValueMetadata* notes,
                                               const parquet::arrow::SchemaManifest& manifest) {
  std::map<std::string, std::string> zones;
  for (const auto& [name, details] : pandas_notes(notes).columns) {
    if (!name || !details) continue;
    if (const std::optional<std::string>& zone = details->timezone) zones[*name] = *zone;
  }
  if (manifest.origin_schema == nullptr) return zones;
  for (const auto& column : manifest.origin_schema->fields()) {
    if (column->type()->id() != arrow::Type::TIMESTAMP) continue;
    // Notes from pandas outlive a change to their column, so Arrow's count for more.
    zones[column->name()] = static_cast<const arrow::TimestampType&>(*column->type()).timezone();
  }
  return zones;
}

}  // namespace millrace::formats
