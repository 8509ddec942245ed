// Stored types as people read and write them, such as `struct<id: i64, tags: iterable<string>, at: timestamp>`.
#pragma once

#include <string>
#include <string_view>

#include "millrace/coders/evolution.h"

namespace millrace::inspect {

std::string describe_type(const detail::StoredCoder& type);

/// Reads what `describe_type` writes. It checks only the punctuation, and throws `std::invalid_argument` for that.
detail::StoredCoder parse_type(std::string_view text);

}  // namespace millrace::inspect
