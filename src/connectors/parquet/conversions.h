#pragma once

#include <arrow/type.h>
#include <parquet/schema.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>

#include "connectors/formats/fields.h"

namespace millrace::formats {

/// No cell is larger than this.
inline constexpr std::size_t kLargestCell = sizeof(Decimal);

/// Turns a column's values, in Parquet's plain encoding, into cells. A cell is a value as its field holds it, except
/// that text is a `std::string_view`.
///
/// It gives exactly what `read_column` gives, or else throws and leaves the value to that. It never puts a larger value
/// below a smaller one, so it also converts the bounds in a column's statistics.
struct Conversion {
  bool is_text() const { return stored_size == 0; }

  std::size_t stored_size = 0;
  std::size_t cell_size = sizeof(std::string_view);
  bool must_be_utf8 = false;

  /// It is empty for text, and where the stored values are cells already.
  std::function<void(std::string_view stored, void* cells)> convert{};
};

/// Returns nothing unless the pair is a usual one. `column` is the type that Arrow gives to `stored`, with its zone.
std::optional<Conversion> find_conversion(const parquet::ColumnDescriptor& stored, const arrow::DataType& column,
                                          const Field& field);

/// Throws, for what the general reader must look at. Nobody sees the message, since that reader gives its own.
[[noreturn]] void leave_to_general_reader();

}  // namespace millrace::formats
