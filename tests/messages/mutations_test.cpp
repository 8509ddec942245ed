// Damaged messages, schemas and files give values or errors, and nothing worse.
#include <random>

#include "messages/trials.h"
#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

std::string mutated(std::string bytes, std::mt19937_64& chance) {
  for (std::uint64_t edits = 1 + (chance() % 3); edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = chance() % bytes.size();
    const std::uint64_t kind = chance() % 16;
    if (kind < 10) {
      bytes[at] = static_cast<char>(static_cast<std::uint8_t>(bytes[at]) ^ (1U << (chance() % 8)));
    } else if (kind < 12) {
      bytes.insert(at, 1 + (chance() % 10), '\xFF');
    } else if (kind < 14) {
      bytes.insert(at, bytes.substr(chance() % bytes.size(), chance() % 20));
    } else {
      bytes.erase(at, kind == 14 ? 1 : bytes.size());
    }
  }
  return bytes;
}

/// Some mutations must be refused and, unless a checksum catches all, some accepted. Otherwise the trial proves little.
template <class Trial>
void try_mutations(const std::string& valid, std::uint64_t usual_cases, const Trial& trial, bool has_checksum = false) {
  ASSERT_TRUE(trial(valid));
  std::mt19937_64 chance(1);  // NOLINT(*-random-generator-seed): a failure must be repeatable.
  const std::uint64_t cases = random_cases(usual_cases);
  std::uint64_t accepted = 0;
  for (std::uint64_t done = 0; done < cases; ++done) accepted += trial(mutated(valid, chance)) ? 1U : 0U;
  EXPECT_TRUE(accepted > 0 || has_checksum);
  EXPECT_LT(accepted, cases);
}

template <class Format>
bool decodes(const Format& format, const std::string& message) {
  try {
    const MessageDecoder<Event> decode(format);
    const MessageEncoder<Event> encode(format);
    encode(decode(message));
    return true;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

TEST(Mutations, OfAnAvroMessage) { try_mutations(avro_trial().sample(), 20'000, avro_trial()); }
TEST(Mutations, OfAProtobufMessage) { try_mutations(protobuf_trial().sample(), 20'000, protobuf_trial()); }

TEST(Mutations, OfAnAvroSchema) {
  try_mutations(avro_schema<Event>(), 3'000, [message = avro_trial().sample()](const std::string& schema) {
    return decodes(AvroFormat{.schema = schema}, message);
  });
}

TEST(Mutations, OfAProto) {
  const std::string whole = kEventProto;
  const std::size_t start = whole.find("import");
  try_mutations(whole.substr(start), 1'000, [&, message = protobuf_trial().sample()](const std::string& rest) {
    return decodes(ProtobufFormat{.proto = whole.substr(0, start) + rest}, message);
  });
}

TEST(Mutations, OfAFileLoseNoRowInSilence) {
  constexpr std::size_t kRows = 40;
  for (const AvroCodec codec : {AvroCodec::kNone, AvroCodec::kDeflate, AvroCodec::kSnappy, AvroCodec::kZstandard}) {
    const Scratch folder;
    Pipeline writing;
    std::vector<Part> parts;
    for (Number weight = 0; parts.size() < kRows; ++weight) parts.push_back({weight * 7919, {{weight, {}}}});
    writing | Create(parts) | AvroIO::write(folder.path("parts"), {codec}).with_num_shards(1);
    writing.run().wait_until_finish();

    const auto is_read_whole = [&](const std::string& file) {
      Pipeline p({.workers = 1});
      const auto [rows, failures] = p | AvroIO::read<Part>(folder.write("in", file)).with_failures();
      const auto good = rows | Collect();
      const auto bad = failures | Collect();
      PipelineResult result = p.run();
      const bool is_whole = result.get(bad).empty();
      // A file that is cut just after its header is a valid one with no rows.
      if (is_whole) {
        EXPECT_THAT(result.get(good).size(), ::testing::AnyOf(kRows, 0U));
      }
      return is_whole;
    };
    try_mutations(folder.read(folder.names().at(0)), 150, is_read_whole, codec != AvroCodec::kNone);
  }
}

}  // namespace
}  // namespace millrace::test
