#include "connectors/kinesis/lease_row.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <array>
#include <stdexcept>

namespace millrace::kinesis {
namespace {

using aws::Json;

constexpr std::int64_t kRowFormat = 1;

Json text_value(const std::string& text) { return text.empty() ? Json() : Json{{"S", text}}; }
Json number_value(std::int64_t number) { return {{"N", std::to_string(number)}}; }
Json time_value(Timestamp time) {
  return time == kMinTimestamp ? Json() : number_value(time.time_since_epoch().count());
}

std::string text_in(const Json& item, const char* name, const char* type = "S") {
  return aws::member_or<std::string>(aws::member_or(item, name, Json::object()), type, "");
}

std::int64_t number_in(const Json& item, const char* name, std::int64_t otherwise = 0) {
  std::int64_t number = 0;
  return absl::SimpleAtoi(text_in(item, name, "N"), &number) ? number : otherwise;
}

Timestamp time_in(const Json& item, const char* name) {
  return Timestamp(Duration(number_in(item, name, kMinTimestamp.time_since_epoch().count())));
}

Position position_in(const Json& item) {
  static const RE2 sequence_number("0|[1-9][0-9]{0,128}");
  const std::string checkpoint = text_in(item, "checkpoint");
  if (checkpoint == "SHARD_END") return Position::end();
  if (checkpoint == "TRIM_HORIZON") return {.time = time_in(item, "millraceTime")};
  if (checkpoint == "AT_TIMESTAMP")
    return {.kind = Position::Kind::kAtTimestamp, .time = time_in(item, "millraceTime")};
  if (checkpoint == "LATEST") return {.kind = Position::Kind::kAtTimestamp};
  if (RE2::FullMatch(checkpoint, sequence_number))
    return Position::after(checkpoint, number_in(item, "checkpointSubSequenceNumber"));
  throw std::invalid_argument(fmt::format("its row for {} has no checkpoint of KCL's", text_in(item, "leaseKey")));
}

/// Our times let a quiet shard be opened after its position. They must not undo an operator's setting of that back.
Progress progress_in(const Json& item) {
  const std::string written = text_in(item, "millraceCheckpoint");
  if (!written.empty() && written != text_in(item, "checkpoint")) return {position_in(item)};
  return {position_in(item), time_in(item, "millraceReadThrough"), time_in(item, "millraceLastArrival"),
          time_in(item, "millraceLatestEvent")};
}

}  // namespace

bool is_lease(const Json& item) { return !item.contains("entityType") || text_in(item, "entityType") == "LEASE"; }

LeaseRow parse_lease_row(const Json& item) {
  if (text_in(item, "leaseKey").find(':') != std::string::npos)
    throw std::invalid_argument("it belongs to a KCL application that reads several streams");
  if (number_in(item, "millraceFormat") > kRowFormat)
    throw std::invalid_argument("a later release of Millrace has written it");
  return {.shard = {.id = text_in(item, "leaseKey"),
                    .parents = aws::member_or(aws::member_or(item, "parentShardId", Json::object()), "SS",
                                              std::vector<std::string>()),
                    .first_hash_key = text_in(item, "startingHashKey"),
                    .last_hash_key = text_in(item, "endingHashKey")},
          .owner = text_in(item, "leaseOwner"),
          .counter = text_in(item, "leaseCounter", "N"),
          .stream = text_in(item, "millraceStream"),
          .progress = progress_in(item),
          .says_latest = text_in(item, "checkpoint") == "LATEST",
          .metadata = {text_in(item, "millraceLastInitialShard"), time_in(item, "millraceStart"),
                       text_in(item, "millraceJob"), time_in(item, "millraceBatchEnd")}};
}

Json attributes_of(const Progress& progress) {
  const Position& position = progress.position;
  const std::array<std::string, 4> checkpoints{"TRIM_HORIZON", "AT_TIMESTAMP", position.sequence_number, "SHARD_END"};
  const Json checkpoint = text_value(checkpoints.at(static_cast<std::size_t>(position.kind)));
  return {{"checkpoint", checkpoint},
          {"millraceCheckpoint", checkpoint},
          {"checkpointSubSequenceNumber", number_value(position.sub_sequence_number)},
          {"ownerSwitchesSinceCheckpoint", number_value(0)},
          {"pendingCheckpoint", nullptr},
          {"pendingCheckpointSubSequenceNumber", nullptr},
          {"pendingCheckpointState", nullptr},
          {"millraceTime", time_value(position.time)},
          {"millraceReadThrough", time_value(progress.read_through)},
          {"millraceLastArrival", time_value(progress.last_arrival)},
          {"millraceLatestEvent", time_value(progress.latest_event)}};
}

Json attributes_of(const AppMetadata& metadata) {
  return {{"millraceLastInitialShard", text_value(metadata.last_initial_shard)},
          {"millraceStart", time_value(metadata.start)},
          {"millraceJob", text_value(metadata.job)},
          {"millraceBatchEnd", time_value(metadata.batch_end)}};
}

Json attributes_of_owner(const std::string& owner, const std::string& stream) {
  return {{"leaseOwner", text_value(owner)},
          {"checkpointOwner", nullptr},
          {"millraceStream", text_value(stream)},
          {"millraceFormat", number_value(kRowFormat)}};
}

Json attributes_of_new_row(const Shard& shard) {
  return {{"parentShardId", shard.parents.empty() ? Json() : Json{{"SS", shard.parents}}},
          {"startingHashKey", text_value(shard.first_hash_key)},
          {"endingHashKey", text_value(shard.last_hash_key)}};
}

}  // namespace millrace::kinesis
