#include "millrace/messages/avro_format.h"

#include <memory>

#include "connectors/avro/reader.h"
#include "connectors/avro/writer.h"
#include "connectors/messages/wire_format.h"
#include "millrace/avro/avro_schema.h"

namespace millrace {
namespace messages {
namespace {

avro::SharedSchema parse_avro(const StoredSchema& stored) {
  std::vector<std::string> referenced;
  referenced.reserve(stored.references.size());
  for (const auto& [name, text] : stored.references) referenced.push_back(text);
  return std::make_shared<avro::Schema>(stored.text, referenced);
}

ReadPayload avro_reader(avro::SharedSchema schema, const detail::ValueType& type,
                        const formats::Conventions& conventions) {
  const auto reader = std::make_shared<const avro::Reader>(std::move(schema), type, conventions);
  return [reader](std::string_view payload, void* value) { reader->read_message(payload, value); };
}

detail::EncodeMessage avro_writer(avro::SharedSchema schema, const detail::ValueType& type) {
  const auto writer = std::make_shared<const avro::Writer>(std::move(schema), type);
  return [writer](const void* value, std::string& out) { writer->write(value, out); };
}

// Where a schema is just "bytes", Confluent's serializers leave out the length. These two allow for that.

ReadPayload confluent_reader(const avro::SharedSchema& schema, const detail::ValueType& type,
                             const formats::Conventions& conventions) {
  ReadPayload read = avro_reader(schema, type, conventions);
  if (schema->root().type != avro::Node::Type::kBytes) return read;
  return [read = std::move(read)](std::string_view payload, void* value) {
    std::string sized;
    avro::put_sized(payload, sized);
    read(sized, value);
  };
}

detail::EncodeMessage confluent_writer(const avro::SharedSchema& schema, const detail::ValueType& type) {
  detail::EncodeMessage write = avro_writer(schema, type);
  if (schema->root().type != avro::Node::Type::kBytes) return write;
  return [write = std::move(write)](const void* value, std::string& out) {
    std::string sized;
    write(value, sized);
    out.append(avro::Input(sized).sized());
  };
}

}  // namespace
}  // namespace messages

detail::DecodeMessage AvroFormat::decoder(const detail::ValueType& type) const {
  using namespace messages;
  const formats::Conventions conventions{.numbers = {decimal_mark}, .date_order = date_order};
  if (registry) {
    return decoder_with_registry(*registry, SchemaType::kAvro,
                                 [&type, conventions](const StoredSchema& stored, const Indexes&) {
                                   return confluent_reader(parse_avro(stored), type, conventions);
                                 });
  }
  // Taking the struct's own schema would misread every earlier message as soon as the struct changed.
  if (schema.empty()) {
    throw std::invalid_argument(
        "Avro cannot be read without the schema that it was written with; set the format's schema or its registry");
  }
  return bare_decoder(avro_reader(std::make_shared<avro::Schema>(schema), type, conventions));
}

detail::EncodeMessage AvroFormat::encoder(const detail::ValueType& type, detail::MakeRow make_value) const {
  using namespace messages;
  if (registry && choice == SchemaChoice::kLatest) {
    return encoder_with_registry(*registry, subject, [&type, name = subject](RegistryClient& client) {
      const StoredSchema latest = client.latest(name);
      require_type(latest, SchemaType::kAvro);
      return RegisteredWriter{latest.id, {}, confluent_writer(parse_avro(latest), type)};
    });
  }
  const std::string text = schema.empty() ? detail::derive_avro_schema(type, make_value) : schema;
  const auto parsed = std::make_shared<const avro::Schema>(text);
  if (!registry) {
    require_no_subject(subject, choice);
    return avro_writer(parsed, type);
  }
  const SchemaToWrite wanted{subject, name_of(SchemaType::kAvro), text};
  return encoder_with_registry(*registry, subject,
                               [wanted, how = choice, write = confluent_writer(parsed, type)](RegistryClient& client) {
                                 return RegisteredWriter{client.id_for(wanted, how), {}, write};
                               });
}

}  // namespace millrace
