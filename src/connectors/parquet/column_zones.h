#pragma once

#include <parquet/arrow/schema.h>

#include <map>
#include <string>

namespace millrace::formats {

/// The time zones that a file's writer noted for its outermost columns, by their names. Parquet has no place for a
/// zone. Arrow restores most from its own notes, but not that of an INT96 column, nor what only pandas noted.
std::map<std::string, std::string> noted_zones(const arrow::KeyValueMetadata* notes,
                                               const parquet::arrow::SchemaManifest& manifest);

}  // namespace millrace::formats
