#pragma once

#include <functional>

#include "beam/rows/scalar_type.h"

namespace millrace::rows {

/// Writes a C++ value as one of Beam's. Throws `BadValue` for one that the schema cannot hold.
using Write = std::function<void(const void* value, Encoder& out)>;

/// Plans how a value of ours is written as Beam's type. Fields go by name, and those that the struct lacks are null.
/// Throws `BadValue` if they cannot be, if a struct's field would be lost, or if its type does not fit.
/// The result refers to `type`, but not to `stored`.
Write plan_writing(const FieldType& stored, const ValueType& type);

}  // namespace millrace::rows
