#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "connectors/formats/scalar_text.h"
#include "connectors/parquet/column_values.h"
#include "connectors/parquet/conversions.h"
#include "connectors/parquet/parquet_file.h"

namespace millrace::formats {

/// Holds one value of any field that takes cells, as the field would.
struct ScalarValue {
  void* as_type(const ValueType& type) { return is_text(type) ? static_cast<void*>(&text) : cell.data(); }
  const void* as_type(const ValueType& type) const {
    return is_text(type) ? static_cast<const void*>(&text) : cell.data();
  }
  static bool is_text(const ValueType& type) { return type.kind == Kind::kText || type.kind == Kind::kBytes; }

  alignas(Decimal) std::array<std::byte, kLargestCell> cell{};
  std::string text{};
};

/// Says where one of a row's fields gets its values in some file.
struct FieldSource {
  enum class From : std::uint8_t {
    kColumn,      ///< A column that is not nested, and has a conversion.
    kFolder,      ///< A folder of the file, whose value suits the field.
    kNullFolder,  ///< A folder of the file that stands for null.
    kNowhere,     ///< The field keeps the value that its struct starts it with.
    kOther,       ///< Only the general reader can tell.
  };

  const Field* field = nullptr;
  From from = From::kOther;
  FillField fill = nullptr;

  int column = -1;
  Conversion conversion{};

  ScalarValue folder_value{};
};

/// Returns the source of each field of `row`, in the order of the fields.
std::vector<FieldSource> find_sources(const ParquetFile& file, const ValueType& row, const Conventions& conventions);

/// Whether `FlatReader` can read from these sources.
bool are_flat(const std::vector<FieldSource>& sources);

}  // namespace millrace::formats
