#pragma once

#include <functional>

#include "beam/rows/scalar_type.h"

namespace millrace::rows {

/// Reads one of Beam's values into a C++ value that has been constructed. Throws `BadValue` or `DecodeError`.
using Read = std::function<void(Decoder& in, void* value)>;

/// Plans how a value of Beam's type is read as one of ours. Fields go by name, and those that the struct lacks are
/// skipped. Throws `BadValue` if a field that the struct needs is missing, or cannot hold the schema's type.
/// The result refers to `type`, but not to `stored`.
Read plan_reading(const FieldType& stored, const ValueType& type);

}  // namespace millrace::rows
