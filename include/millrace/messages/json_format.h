#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "millrace/formats/json_io.h"
#include "millrace/messages/message_format.h"

namespace millrace {

/// Each message is one JSON value, as `from_json` reads it and `to_json` writes it.
struct JsonFormat {
  // These two apply to dates and numbers in strings. While one is unknown, a value that depends on it is refused.
  DateOrder date_order = DateOrder::kUnknown;
  DecimalMark decimal_mark = DecimalMark::kUnknown;

  /// Writes NaN and the infinities as strings instead of null.
  bool spells_non_finite = false;

  detail::DecodeMessage decoder(const detail::ValueType& type) const {
    return [&type, options = JsonReadOptions{date_order, decimal_mark}](const detail::Message& message, void* value) {
      // Confluent's serializer puts a zero and a schema's id first. No JSON starts so, and JSON needs no schema.
      constexpr std::size_t kPrefixBytes = 5;
      const bool has_prefix = message.bytes.size() > kPrefixBytes && message.bytes.front() == '\0';
      detail::read_json(message.bytes.substr(has_prefix ? kPrefixBytes : 0), type, value, options);
    };
  }

  detail::EncodeMessage encoder(const detail::ValueType& type, detail::MakeRow) const {
    const JsonWriteOptions options{spells_non_finite};
    if (type.kind == detail::ValueType::Kind::kStruct) return detail::plan_json_rows(type, options);
    return [&type, options](const void* value, std::string& out) { detail::write_json(type, value, options, out); };
  }
};

}  // namespace millrace
