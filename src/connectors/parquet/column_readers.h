#pragma once

#include <arrow/array/array_base.h>

#include <cstddef>
#include <cstdint>
#include <functional>

#include "connectors/formats/scalar_text.h"
#include "millrace/base/byte_size.h"

namespace millrace::formats {

/// Sets a value from one row of a column. Throws `BadValue`.
using ColumnReader = std::function<void(std::int64_t row, void* value)>;

inline constexpr ByteSize kLargestParquetRow = MiB(256);

/// What is left of the memory that one row may take. A list's items and a dictionary's values are counted against it,
/// since they can take far more in a struct than they do in a column.
class RowAllowance {
 public:
  void renew() { bytes_left_ = kLargestParquetRow.bytes; }

  /// Throws `BadValue` if too little is left.
  void spend(std::size_t bytes);

 private:
  std::size_t bytes_left_ = kLargestParquetRow.bytes;
};

/// What all the readers of a row share.
struct ReadContext {
  Conventions conventions{};  ///< They apply to dates and numbers that are stored as strings.
  RowAllowance allowance{};
};

/// The array and the context must outlive it. Throws `BadValue` if no value of the column could fit the type.
ColumnReader read_column(const arrow::Array& array, const Field& field, const ValueType& type, ReadContext& context);

}  // namespace millrace::formats
