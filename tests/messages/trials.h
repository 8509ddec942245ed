#pragma once

#include <millrace/messages.h>

#include <stdexcept>
#include <string>
#include <string_view>

#include "messages/event.h"

// What the seeded mutations and the fuzzers share. Each trial returns whether the bytes were a message, and throws
// `std::logic_error` if one that was does not come back unchanged from being encoded and decoded.
namespace millrace::test {

inline constexpr const char* kEventProto = R"(
syntax = "proto3";
import "google/protobuf/duration.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Event {
  enum Color { RED = 0; GREEN = 1; }
  message Place { string city = 1; optional double height = 2; }
  message Part { sint64 weight = 1; repeated Part parts = 2; }
  int64 id = 1; string name = 2; google.protobuf.StringValue note = 3; int32 small_count = 4; fixed64 large_count = 5;
  double ratio = 6; float single = 7; bool flag = 8; bytes blob = 9; string amount = 10; string day = 11;
  google.protobuf.Timestamp time = 12; google.protobuf.Duration took = 13; string uuid = 14; Color color = 15;
  optional sfixed32 level = 16; repeated string tags = 17; repeated int64 numbers = 18; map<int32, int64> counts = 19;
  map<string, Place> places = 20; Place home = 21; oneof payment { string card = 22; int64 account = 23; }
  repeated Part parts = 24;
})";

inline Event sample_event() {
  using namespace std::chrono_literals;
  return {.id = -5,
          .name = "Zoë",
          .note = "a note that is not short",
          .small_count = 300,
          .large_count = UINT64_MAX,
          .ratio = 0.25,
          .single = 1.5F,
          .flag = true,
          .blob = Bytes("\xFF\x01"),
          .amount = Decimal("-12.5"),
          .day = std::chrono::sys_days(2026y / 1 / 31),
          .time = std::chrono::sys_days(1969y / 7 / 20) + 1us,
          .took = -1500ms,
          .uuid = "none",
          .color = "GREEN",
          .tags = {"a", ""},
          .numbers = {1, -1, INT64_MIN},
          .counts = {{"1", 2}, {"-3", 0}},
          .places = {{"x", {"Oslo", 23.0}}},
          .home = Place{"Lima", std::nullopt},
          .card = std::nullopt,
          .account = 0,
          .parts = {{1, {{2, {}}, {3, {}}}}}};
}

class MessageTrial {
 public:
  template <class Format>
  explicit MessageTrial(const Format& format) : decode_(format), encode_(format) {}

  std::string sample() const { return encode_(sample_event()).str(); }

  bool operator()(std::string_view bytes) const {
    Bytes again;
    try {
      // Encoding too may refuse what was decoded, such as a decimal with more places than its field.
      again = encode_(decode_(bytes));
    } catch (const std::invalid_argument&) {
      return false;
    }
    if (encode_(decode_(again)) != again) throw std::logic_error("a message changed on its way round");
    return true;
  }

 private:
  MessageDecoder<Event> decode_;
  MessageEncoder<Event> encode_;
};

inline MessageTrial avro_trial() { return MessageTrial(AvroFormat{.schema = avro_schema<Event>()}); }
inline MessageTrial protobuf_trial() { return MessageTrial(ProtobufFormat{.proto = kEventProto}); }

}  // namespace millrace::test
