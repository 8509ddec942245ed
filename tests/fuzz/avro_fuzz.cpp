// Any message, schema or container file gives values or faults. A value can be encoded and decoded again.
#include "connectors/avro/container.h"
#include "fuzz/memory_files.h"
#include "fuzz/target.h"
#include "messages/trials.h"

namespace millrace::test {
namespace {

/// The input is a schema, a line feed and a message.
void try_schema(std::string_view input) {
  const std::size_t end = std::min(input.find('\n'), input.size());
  try {
    MessageDecoder<Part>(AvroFormat{.schema = std::string(input.substr(0, end))})(
        input.substr(std::min(end + 1, input.size())));
  } catch (const std::invalid_argument&) {
    return;
  }
}

void try_file(std::string_view input) {
  const FileInfo file{"memory://fuzzed.avro", std::ssize(input)};
  MemoryFiles::contents()[file.path] = input;
  try {
    avro::BlockStream stream(file, 0);
    const avro::FileHeader header = stream.read_header();
    for (std::string buffer; !stream.has_ended();) {
      avro::Input block(stream.read_block(header.marker).bytes);
      block.zigzag();
      require(avro::inflate_block(header.codec, block.sized(), buffer).size() <= avro::kLargestBlock + 1);
    }
  } catch (const avro::BadValue&) {
    return;
  }
}

}  // namespace

void fuzz(std::string_view input) {
  static const MessageTrial trial = avro_trial();
  const unsigned choice = take_choice(input) % 3;
  if (choice == 0) trial(input);
  if (choice == 1) try_schema(input);
  if (choice == 2) try_file(input);
}

}  // namespace millrace::test
