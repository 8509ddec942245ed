// Converts events from one format to another, for the tests in Python. A file of messages is JSON Lines of `Envelope`.
#include <millrace/kafka.h>
#include <millrace/messages.h>
#include <millrace/millrace.h>

#include "messages/event.h"

namespace mr = millrace;
using mr::test::Event;

namespace {

struct Envelope {
  std::int64_t offset = 0;
  mr::Bytes value;
  std::optional<mr::Bytes> header;
};

struct Brief {
  std::int64_t id = 0;
  std::int16_t count = 0;
};

struct Options {
  std::string from;
  std::string to = "json";
  std::string input;
  std::string schema;
  std::string message;
  std::vector<std::string> imports;
  std::string subject;
  int choice = 0;
  int codec = static_cast<int>(mr::AvroWriteOptions().codec);
  mr::SchemaRegistry registry{.url = "none"};

  void declare(mr::Flags& flags) {
    flags.add("from", from, "json, file, brief, avro or protobuf").required();
    flags.add("to", to, "json, file, avro or protobuf");
    flags.add("input", input, "A pattern").required();
    flags.add("schema", schema, "The file of an Avro schema, or a .proto");
    flags.add("message", message, "The name of a protobuf message");
    flags.add("import", imports, "A .proto that is imported");
    flags.add("subject", subject, "The registry's subject");
    flags.add("choice", choice, "The number of a SchemaChoice");
    flags.add("codec", codec, "The number of an AvroCodec");
    registry.declare(flags);
  }

  std::string schema_text() const { return schema.empty() ? "" : mr::read_file(schema); }

  template <class Format>
  Format with_registry(Format format) const {
    if (registry.url != "none") format.registry = registry;
    format.subject = subject;
    format.choice = static_cast<mr::SchemaChoice>(choice);
    return format;
  }

  mr::AvroFormat avro() const { return with_registry(mr::AvroFormat{.schema = schema_text()}); }

  mr::ProtobufFormat protobuf() const {
    mr::ProtobufFormat format{.proto = schema_text(), .message = message};
    for (const std::string& path : imports) format.imports[path] = mr::read_file(path);
    return with_registry(format);
  }
};

template <class T, class In>
mr::PCollection<T> noting_failures(const mr::WithFailures<mr::PCollection<T>, In>& result, const std::string& name) {
  result.failures | mr::named("Explain" + name, mr::Map(&mr::Failure<In>::message)) |
      mr::named("Note" + name, mr::TextIO::write("failures/" + name));
  return result.output;
}

mr::kafka::Record to_record(const Envelope& envelope) {
  mr::kafka::Record record{.value = envelope.value, .topic = "events", .offset = envelope.offset};
  if (envelope.header) record.headers.push_back({"__value_schema_id", *envelope.header});
  return record;
}

mr::PCollection<Event> read_events(mr::Pipeline& p, const Options& options) {
  if (options.from == "json") return p | mr::JsonIO::read<Event>(options.input);
  if (options.from == "file")
    return noting_failures(p | mr::AvroIO::read<Event>(options.input).with_failures(), "read");
  const auto records = p | mr::JsonIO::read<Envelope>(options.input) | mr::Map(to_record);
  if (options.from == "avro")
    return noting_failures(records | mr::Decode<Event>(options.avro()).with_failures(), "read");
  return noting_failures(records | mr::Decode<Event>(options.protobuf()).with_failures(), "read");
}

template <class Format>
void write_messages(const mr::PCollection<Event>& events, const Format& format) {
  const auto to_envelope = [](const mr::KV<std::string, mr::Bytes>& pair) {
    return Envelope{std::stoll(pair.key), pair.value, std::nullopt};
  };
  noting_failures(events | mr::Encode(format).with_key(&Event::id).with_failures(), "write") | mr::Map(to_envelope) |
      mr::JsonIO::write("out/part");
}

void build(mr::Pipeline& p, const Options& options) {
  const mr::AvroWriteOptions files{static_cast<mr::AvroCodec>(options.codec), options.schema_text()};
  if (options.from == "brief") {
    noting_failures(p | mr::AvroIO::read<Brief>(options.input).with_failures(), "read") |
        mr::AvroIO::write("out/part", files);
    return;
  }
  const mr::PCollection<Event> events = read_events(p, options);
  if (options.to == "json") events | mr::JsonIO::write("out/part");
  if (options.to == "file") events | mr::AvroIO::write("out/part", files);
  if (options.to == "avro") write_messages(events, options.avro());
  if (options.to == "protobuf") write_messages(events, options.protobuf());
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
