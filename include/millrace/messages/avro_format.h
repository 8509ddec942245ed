#pragma once

#include <optional>
#include <string>

#include "millrace/formats/read_rows.h"
#include "millrace/messages/message_format.h"
#include "millrace/messages/schema_registry.h"

namespace millrace {

/// Each message is one value in Avro's binary encoding. With a registry, it is in Confluent's wire format.
struct AvroFormat {
  /// The writer's schema, in JSON. Decoding needs it unless there is a registry, and then does not use it. Encoding
  /// uses `avro_schema<T>()` if it is empty.
  std::string schema{};

  std::optional<SchemaRegistry> registry{};

  // These two are for encoding with a registry. The subject is usually "TOPIC-value".
  std::string subject{};
  SchemaChoice choice = SchemaChoice::kRegister;

  // These two apply to dates and numbers in strings. While one is unknown, a value that depends on it is refused.
  DateOrder date_order = DateOrder::kUnknown;
  DecimalMark decimal_mark = DecimalMark::kUnknown;

  detail::DecodeMessage decoder(const detail::ValueType& type) const;
  detail::EncodeMessage encoder(const detail::ValueType& type, detail::MakeRow make_value) const;
};

}  // namespace millrace
