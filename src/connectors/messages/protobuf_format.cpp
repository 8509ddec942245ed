#include "millrace/messages/protobuf_format.h"

#include <fmt/format.h>

#include <memory>

#include "connectors/messages/wire_format.h"
#include "connectors/protobuf/reader.h"
#include "connectors/protobuf/writer.h"

namespace millrace {
namespace messages {
namespace {

using protobuf::Descriptor;
using protobuf::SharedProtoFile;

SharedProtoFile parse_stored_proto(const StoredSchema& stored) {
  return std::make_shared<protobuf::ProtoFile>(stored.text,
                                               protobuf::Imports(stored.references.begin(), stored.references.end()));
}

SharedProtoFile parse_own_proto(const ProtobufFormat& format) {
  if (format.proto.empty()) throw std::invalid_argument("set the format's proto to the text of a .proto file");
  if (format.proto.ends_with(".proto") && format.proto.find('\n') == std::string::npos)
    throw std::invalid_argument("the format's proto must be a file's text, and not its path; use millrace::read_file");
  return std::make_shared<protobuf::ProtoFile>(format.proto, format.imports);
}

ReadPayload protobuf_reader(const SharedProtoFile& file, const Descriptor& message, const detail::ValueType& type,
                            const formats::Conventions& conventions) {
  const auto reader = std::make_shared<const protobuf::Reader>(file, message, type, conventions);
  return [reader](std::string_view payload, void* value) { reader->read(payload, value); };
}

detail::EncodeMessage protobuf_writer(const SharedProtoFile& file, const Descriptor& message,
                                      const detail::ValueType& type) {
  const auto writer = std::make_shared<const protobuf::Writer>(file, message, type);
  return [writer](const void* value, std::string& out) { writer->write(value, out); };
}

/// A topic may hold several types, and one's numbers would be misread as another's. A package may have been renamed.
void require_message(const Descriptor& written, std::string_view wanted) {
  if (!wanted.empty() && written.name() != wanted.substr(wanted.rfind('.') + 1))
    throw std::invalid_argument(fmt::format("its type is {:.200}, and not {}", written.full_name(), wanted));
}

/// Finds the versions of the files that a .proto imports. As in Confluent's serializers, each has its name as its
/// subject, and protobuf's own files have none.
class ImportVersions {
 public:
  ImportVersions(const ProtobufFormat& format, RegistryClient& client) : format_(format), client_(client) {}

  SchemaToWrite describe(const std::string& subject, const std::string& text, const protobuf::FileDescriptor& file) {
    SchemaToWrite schema{subject, name_of(SchemaType::kProtobuf), text};
    for (int index = 0; index < file.dependency_count(); ++index) {
      const protobuf::FileDescriptor& imported = *file.dependency(index);
      const std::string name(imported.name());
      const auto given = format_.imports.find(name);
      if (given == format_.imports.end()) continue;
      if (!versions_.contains(name))
        versions_[name] = client_.version_for(describe(name, given->second, imported), format_.choice);
      schema.references.push_back({name, name, versions_[name]});
    }
    return schema;
  }

 private:
  const ProtobufFormat& format_;
  RegistryClient& client_;
  std::map<std::string, std::int32_t> versions_;
};

}  // namespace
}  // namespace messages

detail::DecodeMessage ProtobufFormat::decoder(const detail::ValueType& type) const {
  using namespace messages;
  const formats::Conventions conventions{.numbers = {decimal_mark}, .date_order = date_order};
  ReadPayload own_reader;
  std::string wanted = message;
  if (!registry || !proto.empty()) {
    const SharedProtoFile file = parse_own_proto(*this);
    const Descriptor& own = file->message_named(message);
    own_reader = protobuf_reader(file, own, type, conventions);
    wanted = own.full_name();
  }
  if (!registry) return bare_decoder(own_reader);
  const auto plan = [&type, conventions, own_reader, wanted](const StoredSchema& stored, const Indexes& indexes) {
    const SharedProtoFile file = parse_stored_proto(stored);
    const Descriptor& written = file->message_at(indexes);
    require_message(written, wanted);
    return own_reader ? own_reader : protobuf_reader(file, written, type, conventions);
  };
  return decoder_with_registry(*registry, SchemaType::kProtobuf, plan);
}

detail::EncodeMessage ProtobufFormat::encoder(const detail::ValueType& type, detail::MakeRow) const {
  using namespace messages;
  if (registry && choice == SchemaChoice::kLatest) {
    return encoder_with_registry(*registry, subject, [&type, format = *this](RegistryClient& client) {
      const StoredSchema latest = client.latest(format.subject);
      require_type(latest, SchemaType::kProtobuf);
      const SharedProtoFile file = parse_stored_proto(latest);
      const Descriptor& written = file->message_named(format.message);
      return RegisteredWriter{latest.id, protobuf::indexes_of(written), protobuf_writer(file, written, type)};
    });
  }
  const SharedProtoFile file = parse_own_proto(*this);
  const Descriptor& written = file->message_named(message);
  detail::EncodeMessage write = protobuf_writer(file, written, type);
  if (!registry) {
    require_no_subject(subject, choice);
    return write;
  }
  return encoder_with_registry(*registry, subject, [format = *this, file, &written, write](RegistryClient& client) {
    const SchemaToWrite schema =
        ImportVersions(format, client).describe(format.subject, format.proto, file->descriptor());
    return RegisteredWriter{client.id_for(schema, format.choice), protobuf::indexes_of(written), write};
  });
}

}  // namespace millrace
