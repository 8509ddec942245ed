#include <fmt/format.h>
#include <gmock/gmock.h>

#include <tuple>

#include "connectors/kinesis/cursor.h"
#include "connectors/kinesis/lease_row.h"
#include "connectors/kinesis/position.h"
#include "connectors/kinesis/records_parser.h"
#include "connectors/kinesis/stream_api.h"
#include "millrace/kinesis/options.h"
#include "support/errors.h"

namespace millrace::kinesis {
namespace {

using test::Mentions;
using test::message_of;

TEST(KinesisAddress, TakesTheRegionFromTheEndpointAndTheReverse) {
  EXPECT_EQ(StreamAddress("s", "kinesis.eu-west-2.amazonaws.com", "").region, "eu-west-2");
  EXPECT_EQ(StreamAddress("s", "https://vpce-1-a.kinesis.us-gov-west-1.vpce.amazonaws.com", "").region,
            "us-gov-west-1");
  EXPECT_EQ(StreamAddress("s", "", "cn-north-1").endpoint.url, "https://kinesis.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(StreamAddress("arn:aws:kinesis:ap-south-1:123456789012:stream/s", "", "").endpoint.url,
            "https://kinesis.ap-south-1.amazonaws.com");
}

TEST(KinesisAddress, PlacesTheTableByTheRegionAsSparkDoes) {
  const StreamAddress address("s", "https://kinesis.us-east-1.amazonaws.com", "eu-west-1");
  EXPECT_EQ(address.endpoint.region, "us-east-1");
  EXPECT_EQ(aws::find_endpoint_beside(address.endpoint, "dynamodb", "", address.region).url,
            "https://dynamodb.eu-west-1.amazonaws.com");
  const StreamAddress local("s", "http://localhost:4566", "eu-west-1");
  EXPECT_EQ(aws::find_endpoint_beside(local.endpoint, "dynamodb", "", local.region).url, "http://localhost:4566");
}

TEST(KinesisAddress, RefusesWhatCouldRedirectARequest) {
  EXPECT_THAT(message_of([] { StreamAddress("s", "", "evil.example/"); }), Mentions("not the name of a region"));
  EXPECT_THAT(message_of([] { StreamAddress("s", "http://me:hunter2@host", ""); }),
              ::testing::AllOf(Mentions("no user name"), ::testing::Not(Mentions("hunter2"))));
  EXPECT_THAT(message_of([] { StreamAddress("a stream", "", "us-east-1"); }), Mentions("neither an ARN nor a name"));
}

TEST(KinesisOptions, TakeSparksNames) {
  EXPECT_EQ(FlagText<StorageLevel>::parse("MEMORY_AND_DISK_SER_2"), StorageLevel::kMemoryAndDisk);
  EXPECT_EQ(FlagText<StorageLevel>::parse("DISK_ONLY_2"), StorageLevel::kDiskOnly);
  EXPECT_EQ(FlagText<StorageLevel>::parse("OFF_HEAP"), StorageLevel::kMemoryOnly);
  EXPECT_EQ(FlagText<InitialPosition>::parse("TRIM_HORIZON").time, kMinTimestamp);
  const InitialPosition at = FlagText<InitialPosition>::parse("1970-01-01T01:00:01.5+01:00");
  EXPECT_EQ(FlagText<InitialPosition>::parse(FlagText<InitialPosition>::format(at)).time, Timestamp(Duration(1'500)));
  EXPECT_THAT(message_of([] { FlagText<InitialPosition>::parse("2026-01-31"); }), Mentions("with its zone"));
}

TEST(KinesisPosition, OrdersNumbersOfAnyLength) {
  EXPECT_TRUE(Position::after("10", 0).is_past(Position::after("9", 5)));
  EXPECT_TRUE(Position::after("9", 1).is_past(Position::after("9", 0)));
  EXPECT_TRUE(Position::end().is_past(Position::after(std::string(129, '9'), 0)));
  EXPECT_FALSE(Position{Position::Kind::kAtTimestamp}.is_past(Position()));
}

// Released checkpoints and tables hold these, so any change but a field at the end needs a migration.
TEST(KinesisStoredForms, AreThoseOfFormatOne) {
  constexpr std::string_view kTime = "time[1/1000s]<i64>";
  const std::string added_fields =
      fmt::format("struct<{0},{0},{0},{0},{0},{1}>,nullable<{1}>", kTime, "duration[1/1000s]<i64>");
  EXPECT_EQ(coder_tree<Cursor>().fingerprint(),
            fmt::format("struct<string,u64,u64,iterable<kv<string,struct<struct<u8,string,i64,{0}>,{0},{0},{0},{1}>>>,"
                        "string,u64,string,{0},i64,nullable<{0}>>",
                        kTime, added_fields));
  const LeaseRow row = parse_lease_row(aws::Json::parse(R"({
      "leaseKey": {"S": "shardId-000000000001"}, "leaseCounter": {"N": "9"}, "checkpoint": {"S": "AT_TIMESTAMP"},
      "millraceFormat": {"N": "1"}, "millraceStream": {"S": "arn, created then"}, "millraceTime": {"N": "1"},
      "millraceReadThrough": {"N": "2"}, "millraceLastArrival": {"N": "3"}, "millraceLatestEvent": {"N": "4"},
      "millraceStart": {"N": "5"}, "millraceLastInitialShard": {"S": "last"}, "millraceJob": {"S": "job"},
      "millraceBatchEnd": {"N": "6"}})"));
  const auto at = [](int milliseconds) { return Timestamp(Duration(milliseconds)); };
  EXPECT_FALSE(row.is_foreign());
  EXPECT_THAT(
      std::tie(row.progress.position, row.progress.read_through, row.progress.last_arrival, row.progress.latest_event),
      ::testing::FieldsAre(Position{.kind = Position::Kind::kAtTimestamp, .time = at(1)}, at(2), at(3), at(4)));
  EXPECT_EQ(row.metadata, (AppMetadata{"last", at(5), "job", at(6)}));
}

RecordsReply parse(const std::string& body) { return parse_records({body}, {}, nullptr); }

TEST(KinesisReply, MayHaveNullsEscapesAndEmptyData) {
  const RecordsReply reply = parse(R"({"ChildShards": [{"ShardId": "x"}], "NextShardIterator": null, "Records": [
      {"Data": "\/\/8=", "PartitionKey": "k\u00e9\"", "SequenceNumber": "7", "ApproximateArrivalTimestamp": 1.798717240211E9},
      {"SequenceNumber": "8" , "PartitionKey": null, "Data": "", "EncryptionType": "NONE"}]})");
  const Page& page = reply.page;
  ASSERT_EQ(page.entries.size(), 2U);
  Record record;
  page.fill(record, page.entries[0], "shard");
  EXPECT_EQ(record.data.text(), "\xFF\xFF");
  EXPECT_EQ(page.text(page.entries[0].partition_key), "k\xC3\xA9\"");
  EXPECT_EQ(page.entries[0].arrival_time, Timestamp(Duration(1798717240211)));
  page.fill(record, page.entries[1], "shard");
  EXPECT_EQ(record, (Record{.sequence_number = "8", .shard_id = "shard"}));
  EXPECT_EQ(page.end, Position::after("8", 0));
  EXPECT_EQ(reply.continuation, "");
}

TEST(KinesisReply, ThatIsGarbledIsNeverAShardsEnd) {
  for (const char* body : {"{}", R"({"Records": [{"Data": "AA=="}]})", R"({"Records": [)"})
    EXPECT_THAT(message_of([&] { parse(body); }), Mentions("garbled")) << body;
}

}  // namespace
}  // namespace millrace::kinesis
