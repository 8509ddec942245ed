#pragma once

#include <optional>
#include <string_view>

#include "connectors/formats/fields.h"

namespace millrace::postgres {

/// Sets a value from the text that the server writes under a `Session`'s settings, or from null. Throws
/// `formats::BadValue`.
void read_value(std::optional<std::string_view> text, const formats::ValueType& type, void* value);

}  // namespace millrace::postgres
