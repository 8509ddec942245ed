#pragma once

#include <arrow/array/builder_base.h>
#include <arrow/type.h>

#include <memory>
#include <string_view>

#include "connectors/formats/row_layout.h"

// On its way to a file, a row is packed into about as many bytes as Parquet's plain encoding would take. Checkpoints
// hold these: scalars as they are in memory, with 4 bytes of size before text; a decimal as 16 bytes of units; a byte
// before an optional's value, and before each item and the end of a list or a map.
namespace millrace::formats {

/// Throws `std::invalid_argument` for a type that Parquet cannot hold.
std::shared_ptr<arrow::Schema> arrow_schema(const Layout& row);

/// Appends a value of `field`. Throws `BadValue` for one that Parquet cannot hold.
void pack(const Field& field, const ValueType& type, const void* value, std::string& out);

/// Takes one value off the front of `packed`.
void unpack(std::string_view& packed, const Layout& type, arrow::ArrayBuilder& builder);

// Each of these takes from the front of `packed` too, and returns what it took.
std::string_view take_value(std::string_view& packed, const Layout& type);
std::string_view take_bytes(std::string_view& packed, std::size_t size);

/// Throws if anything is left of a row.
void require_end(std::string_view packed);

}  // namespace millrace::formats
