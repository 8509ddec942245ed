#pragma once

#include <map>
#include <optional>
#include <string>

#include "millrace/formats/read_rows.h"
#include "millrace/messages/message_format.h"
#include "millrace/messages/schema_registry.h"

namespace millrace {

/// Each message is one protobuf message. With a registry, it is in Confluent's wire format.
struct ProtobufFormat {
  /// The text of a .proto file, which gives the struct's fields their numbers. Decoding with a registry can do without
  /// it, and then matches them by name to those of each message's own .proto.
  std::string proto{};

  /// The message's name, with or without its package. It may be empty if the file has only one.
  std::string message{};

  /// The texts of the files that it imports, by the names that it imports them by. Protobuf's own are built in.
  std::map<std::string, std::string> imports{};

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
