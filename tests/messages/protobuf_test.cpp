#include <millrace/messages.h>

#include "messages/event.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;

ProtobufFormat proto(const std::string& fields, const std::string& syntax = "proto3") {
  return {.proto = "syntax = '" + syntax + "'; import 'google/protobuf/timestamp.proto'; message M {" + fields + "}"};
}

template <class T>
struct One {
  T value{};
};

template <class T>
T from_proto(const ProtobufFormat& format, const std::string& bytes) {
  return MessageDecoder<T>(format)(bytes);
}

template <class T>
std::string reading_error(const ProtobufFormat& format, const std::string& bytes = "") {
  return message_of<std::invalid_argument>([&] { from_proto<T>(format, bytes); });
}

template <class T>
std::string writing_error(const ProtobufFormat& format, const T& row) {
  return message_of<std::invalid_argument>([&] { MessageEncoder<T>{format}(row); });
}

struct Retries {
  Number value = 3;

  static void describe(Schema<Retries>& schema) { schema[&Retries::value].or_default(); }
};

struct Payment {
  std::optional<Number> card;
  std::optional<Number> account;
};

TEST(Protobuf, GoesByNumberAndSkipsWhatItDoesNotKnow) {
  const Bytes message = MessageEncoder<Payment>(proto("optional int32 card = 1; optional int32 account = 2;"))({4, 5});
  EXPECT_EQ(from_proto<One<Number>>(proto("int64 value = 2;"), message.str()).value, 5);
}

TEST(Protobuf, AnAbsentFieldIsZeroUnlessItHasPresence) {
  EXPECT_EQ(from_proto<Retries>(proto("int64 value = 1;"), "").value, 0);
  EXPECT_EQ(from_proto<Retries>(proto("optional int64 value = 1;"), "").value, 3);
  EXPECT_EQ(from_proto<One<std::optional<Number>>>(proto("int64 value = 1;"), "").value, 0);
  EXPECT_EQ(from_proto<One<std::optional<Decimal>>>(proto("string value = 1;"), "").value, std::nullopt);
  EXPECT_EQ(from_proto<One<Number>>(proto("optional sint32 value = 1 [default = -9];", "proto2"), "").value, -9);
  EXPECT_THAT(reading_error<One<Number>>(proto("required int32 value = 1;", "proto2")), Mentions("has no value"));
  EXPECT_THAT(reading_error<One<Timestamp>>(proto("google.protobuf.Timestamp value = 1;")),
              Mentions(R"(field "value")", "not a std::optional"));
}

TEST(Protobuf, ALaterMemberOfAOneofUnsetsTheOthersEvenIfTheStructLacksIt) {
  const ProtobufFormat format = proto("oneof how { int64 card = 1; int64 account = 2; int64 cash = 3; }");
  EXPECT_EQ(from_proto<Payment>(format, "\x08\x01\x18\x01").card, std::nullopt);
  EXPECT_THAT(writing_error(format, Payment{1, 2}), Mentions("oneof", "both have a value"));
}

TEST(Protobuf, TakesNumbersPackedOrNot) {
  EXPECT_THAT(
      from_proto<One<std::vector<Number>>>(proto("repeated int32 value = 1;"), "\x08\x01\x0A\x02\x02\x03").value,
      ElementsAre(1, 2, 3));
}

TEST(Protobuf, ReadsAndWritesGroups) {
  const ProtobufFormat format = proto("optional group Value = 1 { optional int32 value = 2; }", "proto2");
  EXPECT_EQ(from_proto<One<One<Number>>>(format, "\x1B\x1B\x1C\x1C\x0B\x10\x07\x0C").value.value, 7);
  EXPECT_EQ(MessageEncoder<One<One<Number>>>(format)({{7}}), Bytes("\x0B\x10\x07\x0C"));
}

TEST(Protobuf, KeepsTheNumberOfAnEnumValueThatItHasNoNameFor) {
  const ProtobufFormat format = proto("enum E { A = 0; } E value = 1;");
  EXPECT_EQ(from_proto<One<std::string>>(format, "\x08\x07").value, "7");
  EXPECT_EQ(MessageEncoder<One<std::string>>(format)({"7"}), Bytes("\x08\x07"));
  EXPECT_THAT(writing_error(format, One<std::string>{"B"}), Mentions("is no value of the enum M.E"));
}

TEST(Protobuf, RefusesWhatWouldBeNarrowedOrMisread) {
  const ProtobufFormat format = proto("int32 value = 1;");
  EXPECT_THAT(reading_error<One<Number>>(format, "\x08\x80\x80\x80\x80\x10"), Mentions("4294967296 is outside"));
  EXPECT_THAT(reading_error<One<Number>>(format, "\x0A\x01x"), Mentions("encoded as a string or a message"));
  EXPECT_THAT(reading_error<One<Number>>(format, "\0\0\0\0\x01\0"s), Mentions("not protobuf", "needs a registry"));
  EXPECT_THAT(writing_error(format, One<std::optional<Number>>()), Mentions("mark it optional"));
  EXPECT_THAT(writing_error(format, Payment()), Mentions("card", "lost"));
  EXPECT_THAT(writing_error(proto("map<int32, int32> value = 1;"), One<std::map<std::string, int>>{{{"01", 1}}}),
              Mentions("value.01", "key"));
}

TEST(Protobuf, SaysWhatIsWrongWithTheProto) {
  EXPECT_THAT(reading_error<Payment>(proto("int32 card 1;")), Mentions("the .proto is not valid: line 1, column"));
  EXPECT_THAT(reading_error<Payment>({.proto = "orders.proto"}), Mentions("not its path"));
  EXPECT_THAT(reading_error<Payment>(proto("} message N {")), Mentions("set the format's message", R"(["M", "N"])"));
  const ProtobufFormat lacking{.proto = "syntax = 'proto3'; import 'bank.proto'; message M { bank.Card card = 1; }"};
  EXPECT_THAT(reading_error<Payment>(lacking), Mentions(R"(field "card")", "bank.Card", "imports"));
  EXPECT_EQ(from_proto<Retries>(lacking, "\x0A\x01x").value, 3);
  EXPECT_THAT(reading_error<Payment>({.proto = lacking.proto, .imports = {{"bank.proto", lacking.proto}}}),
              Mentions("imports itself"));
}

TEST(Protobuf, BoundsDepth) {
  const ProtobufFormat format = proto("int64 weight = 1; repeated M parts = 2;");
  EXPECT_THAT(reading_error<Part>(format, std::string(100'000, '\x1B')), Mentions("100 deep"));
  Part deep;
  for (int level = 1; level < 100; ++level) deep = {0, {deep}};
  const std::string deepest = MessageEncoder<Part>(format)(deep).str();
  EXPECT_EQ(from_proto<Part>(format, deepest).parts.size(), 1U);
  const std::string size{static_cast<char>(deepest.size() | 0x80U), static_cast<char>(deepest.size() >> 7U)};
  EXPECT_THAT(reading_error<Part>(format, "\x12" + size + deepest), Mentions("100 deep"));
  EXPECT_THAT(writing_error(format, Part{0, {deep}}), Mentions("100 deep"));
}

}  // namespace
}  // namespace millrace::test
