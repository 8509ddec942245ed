#pragma once

#include <parquet/properties.h>

#include <algorithm>
#include <memory>

#include "connectors/formats/row_layout.h"
#include "connectors/parquet/arrow_files.h"
#include "connectors/parquet/value_statistics.h"

// These hold for the files of both writers.
namespace millrace::formats {

inline constexpr arrow::Compression::type kFileCompression = arrow::Compression::SNAPPY;

inline std::shared_ptr<parquet::WriterProperties> file_properties() {
  parquet::WriterProperties::Builder properties;
  return properties.compression(kFileCompression)
      ->memory_pool(arrow_memory())
      ->enable_page_checksum()
      ->max_statistics_size(kLongestStatistic)
      ->enable_write_page_index()
      ->build();
}

/// To Parquet a duration is an integer, so only Arrow's copy of the schema can give its unit.
inline bool needs_arrow_schema(const Layout& type) {
  return type.kind == Kind::kDuration || std::ranges::any_of(type.parts, needs_arrow_schema);
}

}  // namespace millrace::formats
