// Keys as a dump prints them and as `--key` takes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "inspect/json_writer.h"
#include "inspect/value_type.h"

namespace millrace::inspect {

/// Writes a key as JSON. A key's end is always known, so one of an unknown encoding becomes `{"encoded":"0a1b"}`.
void write_key(const ValueType& type, std::string_view bytes, JsonWriter& out);

struct EncodedKey {
  std::string bytes;
  std::uint32_t key_group;
};

/// Reads a key's JSON. The quotes around a key that is a string may be left out. Throws `std::invalid_argument` or
/// `UnknownEncoding`.
EncodedKey parse_key(const ValueType& type, const std::string& text);

}  // namespace millrace::inspect
