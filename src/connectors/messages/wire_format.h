#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/messages/registry_client.h"
#include "millrace/messages/message_format.h"

// In Confluent's wire format a message starts with a zero and its schema's id, in four bytes, big-endian. In protobuf,
// the indexes of the message's type within its file follow. A Kafka producer may instead put all that in a header, with
// a one and a GUID in place of the zero and the id.
namespace millrace::messages {

enum class SchemaType : std::uint8_t { kAvro, kProtobuf };

/// Returns the registry's name for the type.
inline std::string name_of(SchemaType type) { return type == SchemaType::kAvro ? "AVRO" : "PROTOBUF"; }

using Indexes = std::vector<std::int64_t>;

/// Reads a message that has no prefix. Throws `std::invalid_argument`.
using ReadPayload = std::function<void(std::string_view payload, void* value)>;

/// Throws `std::invalid_argument` if messages of this schema cannot be read. Avro's have no indexes.
using PlanReading = std::function<ReadPayload(const StoredSchema& schema, const Indexes& indexes)>;

detail::DecodeMessage decoder_with_registry(const SchemaRegistry& registry, SchemaType type, PlanReading plan);

/// Decodes messages that have no prefix. Its error for one that seems to have a prefix says so.
detail::DecodeMessage bare_decoder(ReadPayload read);

struct RegisteredWriter {
  std::int32_t schema_id;
  Indexes indexes;
  detail::EncodeMessage write;
};

/// `plan` is called for the first message, so that building a pipeline calls no registry.
detail::EncodeMessage encoder_with_registry(const SchemaRegistry& registry, const std::string& subject,
                                            std::function<RegisteredWriter(RegistryClient&)> plan);

/// Throws `std::invalid_argument` unless the schema may be of that type.
void require_type(const StoredSchema& schema, SchemaType type);

/// Throws `std::invalid_argument` if settings that need a registry are given without one.
void require_no_subject(const std::string& subject, SchemaChoice choice);

}  // namespace millrace::messages
