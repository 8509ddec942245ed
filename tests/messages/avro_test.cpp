#include <fmt/format.h>
#include <millrace/messages.h>

#include "messages/event.h"
#include "support/files.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::ElementsAre;

template <class T>
T from_avro(const std::string& schema, const std::string& bytes) {
  return MessageDecoder<T>(AvroFormat{.schema = schema})(bytes);
}

template <class T>
std::string decoding_error(const std::string& schema, const std::string& bytes = "") {
  return message_of<std::invalid_argument>([&] { from_avro<T>(schema, bytes); });
}

template <class T>
std::string encoding_error(const std::string& schema, const T& value) {
  return message_of<std::invalid_argument>([&] { MessageEncoder<T>(AvroFormat{.schema = schema})(value); });
}

std::string record_of(const std::string& fields) { return R"({"type":"record","name":"R","fields":[)" + fields + "]}"; }

struct Sale {
  std::string region;
  std::int64_t cents = 0;

  friend auto operator<=>(const Sale&, const Sale&) = default;
};

struct Cents {
  std::int64_t cents = 0;
};

TEST(Avro, RefusesWhatWouldBeNarrowedOrMisread) {
  EXPECT_THAT(decoding_error<float>(R"("double")"), Mentions("its type, double", "make that a double"));
  EXPECT_THAT(decoding_error<std::int8_t>(R"("int")", "\x80\x02"), Mentions("128 is outside the field's range"));
  EXPECT_THAT(decoding_error<Number>(R"("int")", "\x80\x80\x80\x80\x10"), Mentions("more than 32 bits"));
  EXPECT_THAT(decoding_error<Timestamp>(R"("long")"), Mentions("epoch_unit"));
  EXPECT_THAT(decoding_error<Number>(R"({"type":"long","logicalType":"timestamp-micros"})"),
              Mentions("timestamp-micros", "millrace::Timestamp"));
  EXPECT_THAT(decoding_error<Number>(R"({"type":"enum","name":"E","symbols":["A"]})"), Mentions("std::string"));
  EXPECT_THAT(decoding_error<std::string>(R"("string")", "\x02\xFF"), Mentions("not UTF-8"));
  EXPECT_THAT(decoding_error<Number>(R"(["null","long"])", "\0"s), Mentions("not a std::optional"));
  EXPECT_THAT(decoding_error<Sale>(record_of(R"({"name":"cents","type":"long"})")),
              Mentions(R"(field "region": the schema has no such field)"));
  EXPECT_THAT(decoding_error<Number>(R"("long")", "\0\0\0\0\x07\x02"s), Mentions("left over", "needs a registry"));
  EXPECT_THAT(decoding_error<Sale>(""), Mentions("set the format's schema or its registry"));
}

TEST(Avro, RefusesToWriteWhatTheSchemaCannotHold) {
  EXPECT_THAT(encoding_error(R"("int")", Number{1} << 31U), Mentions("outside the range"));
  EXPECT_THAT(encoding_error(R"("float")", 0.1), Mentions("make that a float"));
  EXPECT_THAT(encoding_error(R"("long")", std::optional<Number>()), Mentions("has no null"));
  const std::string money = R"({"type":"bytes","logicalType":"decimal","precision":4,"scale":2})";
  EXPECT_THAT(encoding_error(money, Decimal("100")), Mentions("4 digits"));
  EXPECT_THAT(encoding_error(money, Decimal("0.001")), Mentions("round(2)"));
  EXPECT_THAT(encoding_error(R"({"type":"string","logicalType":"uuid"})", "12"s), Mentions("is not a UUID"));
  EXPECT_THAT(encoding_error(R"({"type":"int","logicalType":"time-millis"})", 1us), Mentions("whole number"));
  EXPECT_THAT(encoding_error(record_of(R"({"name":"cents","type":"long"})"), Sale()), Mentions("region", "lost"));
  EXPECT_THAT(encoding_error(avro_schema<Sale>(), Cents()), Mentions("region", "no default"));
}

TEST(Avro, ABranchThatDoesNotFitFailsOnlyItsValues) {
  const std::string schema = R"([{"type":"array","items":"int"},"int"])";
  EXPECT_EQ(from_avro<double>(schema, "\x02\x06"), 3.0);
  EXPECT_THAT(decoding_error<double>(schema, "\0\0"s), Mentions("its type, array"));
}

TEST(Avro, ReadsAnArrayInBlocksThatGiveTheirSizes) {
  EXPECT_THAT(from_avro<std::vector<Number>>(R"({"type":"array","items":"long"})", "\x03\x04\x02\x04\x02\x06\0"s),
              ElementsAre(1, 2, 3));
}

TEST(Avro, AFieldMayGoByItsAlias) {
  EXPECT_EQ(from_avro<Cents>(record_of(R"({"name":"total","aliases":["cents"],"type":"int"})"), "\x06").cents, 3);
}

TEST(Avro, ADurationKeepsItsLengthWhenItsUnitChanges) {
  const Bytes message = MessageEncoder<std::chrono::seconds>(AvroFormat())(2s);
  EXPECT_EQ(from_avro<std::chrono::milliseconds>(avro_schema<std::chrono::seconds>(), message.str()), 2000ms);
}

TEST(Avro, AFieldWithADefaultHasOneInTheSchema) {
  EXPECT_THAT(avro_schema<Event>("shop.Event"), Mentions(R"("name":"shop.Event")", R"({"name":"id","type":"long"})",
                                                         R"({"name":"level","type":"int","default":7})"));
}

TEST(Avro, BoundsCountsDepthAndMemory) {
  const std::string huge = "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F";
  EXPECT_THAT(decoding_error<std::string>(R"("string")", huge), Mentions("ends in the middle"));
  EXPECT_THAT(decoding_error<std::vector<Number>>(R"({"type":"array","items":"long"})", huge), Mentions("room"));
  using Nulls = std::vector<std::optional<Event>>;
  const std::string nulls = R"({"type":"array","items":"null"})";
  EXPECT_THAT(decoding_error<Nulls>(nulls, huge), Mentions("take no bytes"));
  EXPECT_THAT(decoding_error<Nulls>(nulls, "\x80\x80\x80\x01\0"s), Mentions("256 MiB"));

  EXPECT_THAT(decoding_error<Part>(avro_schema<Part>(), std::string(100'000, '\x02')), Mentions("200 deep"));
  const std::string cents = R"({"name":"cents","type":"long"})";
  EXPECT_THAT(decoding_error<Cents>(record_of(R"({"name":"self","type":"R"},)" + cents)), Mentions("too deeply"));
  EXPECT_THAT(decoding_error<Cents>(std::string(100'000, '[')), Mentions("nested more than"));

  // Each record has two of the last, so to visit them all would take 2^60 steps.
  std::string doubling = R"({"name":"e0","type":{"type":"record","name":"E0","fields":[]}},)";
  for (int level = 1; level <= 60; ++level) {
    doubling += fmt::format(R"({{"name":"e{0}","type":{{"type":"record","name":"E{0}","fields":[)"
                            R"({{"name":"a","type":"E{1}"}},{{"name":"b","type":"E{1}"}}]}}}},)",
                            level, level - 1);
  }
  EXPECT_EQ(from_avro<Cents>(record_of(doubling + cents), "\x06").cents, 3);
}

TEST(AvroIO, TakesAMissingFieldFromItsFolder) {
  const Scratch folder;
  Pipeline writing;
  const auto region = [](const Cents& row) { return row.cents > 1 ? "north" : "south"; };
  writing | Create(std::vector{Cents{1}, Cents{2}}) | AvroIO::write(folder.path("")).partitioned_by("region", region);
  writing.run().wait_until_finish();

  Pipeline p;
  EXPECT_THAT(run_sorted(p, p | AvroIO::read<Sale>(folder.path("*/*.avro"))),
              ElementsAre(Sale{"north", 2}, Sale{"south", 1}));
}

TEST(AvroIO, KeepsFilesWithinTheirLimit) {
  const Scratch folder;
  std::vector<Sale> sales(20'000);
  for (Number cents = 0; Sale& sale : sales) sale = {"north", cents += 7919};
  Pipeline writing;
  writing | Create(sales) | AvroIO::write(folder.path("s"), {AvroCodec::kDeflate}).with_max_file_size(KiB(8));
  writing.run().wait_until_finish();

  EXPECT_GT(folder.names().size(), 3U);
  for (const std::string& name : folder.names()) EXPECT_LE(folder.read(name).size(), KiB(8).bytes);
  Pipeline p;
  EXPECT_EQ(run_sorted(p, p | AvroIO::read<Sale>(folder.path("s*"))), sales);
}

TEST(AvroIO, RowsThatWaitInACheckpointKeepTheirSchema) {
  const Scratch output;
  const Scratch checkpoints;
  const auto run = [&]<class T>(const T& row, bool finishes) {
    const Channel<T> channel;
    Pipeline p({.workers = 1, .checkpoint_dir = checkpoints.root()});
    p | channel.read() | WindowInto(FixedWindows(1s)) | AvroIO::write(output.path("out"));
    channel.push(row, at(0));
    if (finishes) channel.close();
    const PipelineResult result = p.run();
    if (!finishes) result.stop();
    result.wait_until_finish();
  };
  run(Sale{"north", 1}, false);
  run(Cents{2}, true);

  Pipeline both;
  EXPECT_THAT(run_sorted(both, both | AvroIO::read<Cents>(output.path("out*")) | Map(&Cents::cents)),
              ElementsAre(1, 2));
  Pipeline earlier;
  EXPECT_THAT(run_sorted(earlier, earlier | AvroIO::read<Sale>(output.path("*-part-*"))),
              ElementsAre(Sale{"north", 1}));
}

TEST(AvroIO, AFileThatIsNotAvroOrDoesNotFitIsOneFailure) {
  const Scratch folder;
  folder.write("a.avro", "region,cents\n");
  Pipeline writing;
  writing | Create(std::vector<Cents>(100'000)) | AvroIO::write(folder.path("b")).with_num_shards(1);
  writing.run().wait_until_finish();

  Pipeline p;
  const auto failures = (p | AvroIO::read<Sale>(folder.path("*")).with_failures()).failures;
  EXPECT_THAT(run_sorted(p, failures | Map(&Failure<BadInput>::message)),
              ElementsAre(Mentions("a.avro: it is not an Avro container file"), Mentions(R"(.avro: field "region")")));
}

}  // namespace
}  // namespace millrace::test
