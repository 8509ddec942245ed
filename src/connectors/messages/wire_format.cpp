#include "connectors/messages/wire_format.h"

#include <fmt/format.h>

#include <memory>
#include <utility>

#include "connectors/formats/binary_bytes.h"
#include "connectors/formats/typed_values.h"
#include "connectors/messages/plan_cache.h"

namespace millrace::messages {
namespace {

// These sizes include the first byte, which says which of the two follows.
constexpr std::size_t kIdBytes = 5;
constexpr std::size_t kGuidBytes = 17;

std::uint32_t id_in(std::string_view prefix) {
  return __builtin_bswap32(formats::BinaryInput(prefix.substr(1)).fixed<std::uint32_t>());
}

/// Takes the id or the GUID. One that no registry could hold is refused here, since a registry's answer to it would
/// look like a fault of the registry's own.
std::string_view take_schema_name(formats::BinaryInput& in, bool is_header) {
  const std::string_view bytes = in.rest();
  if (is_header && bytes.size() >= kGuidBytes && bytes.front() == 1) return in.take(kGuidBytes);
  if (bytes.size() >= kIdBytes && bytes.front() == 0 && id_in(bytes) <= INT32_MAX) return in.take(kIdBytes);
  throw std::invalid_argument(
      is_header ? "its header __value_schema_id names no schema"
                : "it does not start with a zero and a schema's id, as a message for a schema registry does");
}

/// The indexes follow their count. A count of 0 is short for the first message.
template <class Visit>
void take_indexes(formats::BinaryInput& in, const Visit& visit) {
  constexpr std::int64_t kMostIndexes = 100;
  const std::int64_t count = in.zigzag();
  if (count < 0 || count > kMostIndexes) throw std::invalid_argument("it lacks the indexes of a protobuf message");
  if (count == 0) visit(0);
  for (std::int64_t taken = 0; taken < count; ++taken) visit(in.zigzag());
}

/// Returns the id or the GUID, as a registry spells it.
std::string spelling_of(std::string_view name) {
  if (name.size() == kIdBytes) return fmt::to_string(id_in(name));
  return formats::uuid_text(name.substr(1));
}

class RegistryDecoder {
 public:
  RegistryDecoder(const SchemaRegistry& registry, SchemaType type, PlanReading plan)
      : client_(registry), type_(type), plan_(std::move(plan)) {}

  void decode(const detail::Message& message, void* value) {
    const bool has_header = !message.schema_header.empty();
    formats::BinaryInput in(has_header ? message.schema_header : message.bytes);
    const std::string_view name = take_schema_name(in, has_header);
    try {
      // The key has the indexes in one form, however the message spells them.
      std::string key(name);
      if (type_ == SchemaType::kProtobuf)
        take_indexes(in, [&](std::int64_t index) { formats::put_zigzag(index, key); });
      const ReadPayload& read = readers_.find_or_make(key, [&] { return plan(name, key); });
      read(has_header ? message.bytes : in.rest(), value);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("schema {}: {}", spelling_of(name), error.what()));
    }
  }

 private:
  ReadPayload plan(std::string_view name, std::string_view key) {
    const char* const kind = name.size() == kIdBytes ? "ids" : "guids";
    const StoredSchema& schema = client_.find(fmt::format("schemas/{}/{}", kind, spelling_of(name)));
    require_type(schema, type_);
    Indexes indexes;
    for (formats::BinaryInput in(key.substr(name.size())); in.remaining() > 0;) indexes.push_back(in.zigzag());
    return plan_(schema, indexes);
  }

  RegistryClient client_;
  SchemaType type_;
  PlanReading plan_;
  PlanCache<ReadPayload> readers_;
};

std::string prefix_for(const RegisteredWriter& writer) {
  std::string prefix(1, '\0');
  formats::put_fixed(__builtin_bswap32(static_cast<std::uint32_t>(writer.schema_id)), prefix);
  if (writer.indexes == Indexes{0}) return prefix + '\0';
  if (!writer.indexes.empty()) formats::put_zigzag(std::ssize(writer.indexes), prefix);
  for (const std::int64_t index : writer.indexes) formats::put_zigzag(index, prefix);
  return prefix;
}

class RegistryEncoder {
 public:
  RegistryEncoder(const SchemaRegistry& registry, std::string subject,
                  std::function<RegisteredWriter(RegistryClient&)> plan)
      : client_(registry), subject_(std::move(subject)), plan_(std::move(plan)) {}

  void encode(const void* value, std::string& out) {
    const Ready& ready = ready_.find_or_make("", [this] { return prepare(); });
    out.append(ready.prefix);
    ready.write(value, out);
  }

 private:
  struct Ready {
    std::string prefix;
    detail::EncodeMessage write;
  };

  Ready prepare() {
    try {
      const RegisteredWriter writer = plan_(client_);
      return {prefix_for(writer), writer.write};
    } catch (const std::invalid_argument& error) {
      // It is no fault of the element that happens to come first.
      throw FatalError(fmt::format("the schema of the subject {:?} cannot be written: {}", subject_, error.what()));
    }
  }

  RegistryClient client_;
  std::string subject_;
  std::function<RegisteredWriter(RegistryClient&)> plan_;
  PlanCache<Ready> ready_;
};

}  // namespace

detail::DecodeMessage decoder_with_registry(const SchemaRegistry& registry, SchemaType type, PlanReading plan) {
  const auto decoder = std::make_shared<RegistryDecoder>(registry, type, std::move(plan));
  return [decoder](const detail::Message& message, void* value) { decoder->decode(message, value); };
}

detail::DecodeMessage bare_decoder(ReadPayload read) {
  return [read = std::move(read)](const detail::Message& message, void* value) {
    try {
      read(message.bytes, value);
    } catch (const std::invalid_argument& error) {
      if (message.bytes.size() < kIdBytes || !message.bytes.starts_with(std::string_view("\0\0", 2))) throw;
      throw std::invalid_argument(
          fmt::format("{}; it may start with a schema's id, and if so the format needs a registry", error.what()));
    }
  };
}

detail::EncodeMessage encoder_with_registry(const SchemaRegistry& registry, const std::string& subject,
                                            std::function<RegisteredWriter(RegistryClient&)> plan) {
  if (subject.empty())
    throw std::invalid_argument("to write with a registry, set the format's subject, which is usually \"TOPIC-value\"");
  const auto encoder = std::make_shared<RegistryEncoder>(registry, subject, std::move(plan));
  return [encoder](const void* value, std::string& out) { encoder->encode(value, out); };
}

void require_type(const StoredSchema& schema, SchemaType type) {
  if (!schema.type.empty() && schema.type != name_of(type))
    throw std::invalid_argument(fmt::format("its type is {:.20}, and the format is {}", schema.type, name_of(type)));
}

void require_no_subject(const std::string& subject, SchemaChoice choice) {
  if (!subject.empty() || choice != SchemaChoice::kRegister)
    throw std::invalid_argument("the format has a subject or a choice of schema, and no registry");
}

}  // namespace millrace::messages
