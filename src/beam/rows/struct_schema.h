#pragma once

#include "beam/rows/scalar_type.h"

namespace millrace::rows {

/// Returns Beam's schema of a struct. Throws `BadValue` if the struct contains itself, which no schema can.
RowSchema schema_of(const ValueType& row);

/// Gives the schema an id that depends on its fields alone. Beam's SDKs take two schemas with one id to be the same.
void identify(RowSchema& schema);

/// Returns the type of a row that has the schema.
FieldType row_of(const RowSchema& schema);

}  // namespace millrace::rows
