#include <millrace/kafka.h>
#include <millrace/kinesis/record.h>
#include <millrace/messages.h>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

using ::testing::ElementsAre;

struct Order {
  std::string user;
  std::int32_t cents = 0;

  friend auto operator<=>(const Order&, const Order&) = default;
};

kafka::Record kafka_record(std::int64_t offset, const std::string& value) {
  return {.value = Bytes(value), .is_tombstone = value.empty(), .topic = "orders", .partition = 3, .offset = offset};
}

TEST(Decode, SendsRecordsThatItCannotDecodeToTheFailureOutput) {
  Pipeline p;
  const std::vector records{kafka_record(7, R"({"user":"ann","cents":5})"), kafka_record(8, ""),
                            kafka_record(9, R"({"user":"bo","cents":3000000000})")};
  const auto [orders, failures] = p | Create(records) | Decode<Order>(JsonFormat()).with_failures();
  const auto good = orders | Collect();
  const auto bad = failures | Collect();
  PipelineResult result = p.run();

  EXPECT_THAT(result.get(good), ElementsAre(Order{"ann", 5}));
  std::vector<Failure<kafka::Record>> failed = result.get(bad);
  std::ranges::sort(failed, {}, [](const auto& failure) { return failure.element.offset; });
  ASSERT_EQ(failed.size(), 2U);
  EXPECT_THAT(failed[0].message, Mentions("offset 8", "tombstone", "skipping_tombstones()"));
  EXPECT_THAT(failed[1].message, Mentions(R"(topic "orders", partition 3, offset 9: key "cents")", "range"));
  EXPECT_EQ(failed[1].element, records[2]);
}

TEST(Decode, StopsAtTheFirstBadRecordButSkipsTombstonesIfAsked) {
  Pipeline p({.workers = 1});
  p | Create(std::vector{kafka_record(8, ""), kafka_record(9, "{")}) |
      Decode<Order>(JsonFormat()).skipping_tombstones();
  EXPECT_THAT(failure_of(p), Mentions(R"(step "Decode")", "transforms_test.cpp", "offset 9", "not valid JSON"));
}

TEST(MessageDecoder, NamesTheShardAndPositionOfAKinesisRecord) {
  const MessageDecoder<Order> decode(JsonFormat{});
  const kinesis::Record record{
      .data = Bytes("{}"), .sequence_number = "4955", .sub_sequence_number = 2, .shard_id = "shardId-01"};
  EXPECT_THAT(message_of([&] { decode(record); }),
              Mentions(R"(shard "shardId-01", sequence number 4955, sub-sequence number 2: key "user")", "missing"));
}

TEST(MessageDecoder, ReadsJsonBehindConfluentsPrefix) {
  const std::string message = std::string("\0\0\0\0\x07", 5) + R"({"user":"ann","cents":5})";
  EXPECT_EQ(MessageDecoder<Order>(JsonFormat())(message), (Order{"ann", 5}));
}

TEST(Encode, GivesKeyedMessagesAndDivertsWhatTheFormatCannotHold) {
  Pipeline p;
  const auto [messages, failures] = p | Create(std::vector{Order{"ann", 5}, Order{"\xFF", 6}}) |
                                    Encode(JsonFormat()).with_key(&Order::cents).with_failures();
  const auto good = messages | Collect();
  const auto bad = failures | Collect();
  PipelineResult result = p.run();

  EXPECT_THAT(result.get(good), ElementsAre(KV<std::string, Bytes>{"5", Bytes(R"({"user":"ann","cents":5})")}));
  EXPECT_THAT(result.get(bad), ElementsAre(::testing::Field(&Failure<Order>::message, Mentions("user", "UTF-8"))));
}

TEST(Encode, IsUndoneByDecode) {
  Pipeline p;
  const std::vector orders{Order{"ann", 5}, Order{"bo", -1}};
  EXPECT_EQ(run_sorted(p, p | Create(orders) | Encode(JsonFormat()) | Decode<Order>(JsonFormat())), orders);
}

}  // namespace
}  // namespace millrace::test
