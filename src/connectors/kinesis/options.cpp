#include "millrace/kinesis/options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <re2/re2.h>

#include <stdexcept>

namespace millrace {
namespace {

std::string as_keyword(std::string_view text) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(absl::StripAsciiWhitespace(text)), {{"-", ""}, {"_", ""}});
}

}  // namespace

StorageLevel FlagText<StorageLevel>::parse(std::string_view text) {
  const std::string word = as_keyword(text);
  if (RE2::FullMatch(word, "none|offheap|memory(only(ser)?2?)?")) return StorageLevel::kMemoryOnly;
  if (RE2::FullMatch(word, "disk(only[23]?)?")) return StorageLevel::kDiskOnly;
  if (RE2::FullMatch(word, "memoryanddisk(ser)?2?")) return StorageLevel::kMemoryAndDisk;
  throw std::invalid_argument("memory_only, disk_only, memory_and_disk, or another of Spark's storage levels");
}

std::string FlagText<StorageLevel>::format(StorageLevel level) {
  if (level == StorageLevel::kMemoryOnly) return "memory_only";
  return level == StorageLevel::kDiskOnly ? "disk_only" : "memory_and_disk";
}

kinesis::InitialPosition FlagText<kinesis::InitialPosition>::parse(std::string_view text) {
  if (as_keyword(text) == "latest") return kinesis::InitialPosition::latest();
  if (as_keyword(text) == "trimhorizon") return kinesis::InitialPosition::trim_horizon();
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) || time < absl::UnixEpoch() ||
      time == absl::InfiniteFuture())
    throw std::invalid_argument("latest, trim_horizon, or a time with its zone, like 2026-01-31T12:00:00Z");
  return kinesis::InitialPosition::at_timestamp(Timestamp(Duration(absl::ToUnixMillis(time))));
}

std::string FlagText<kinesis::InitialPosition>::format(const kinesis::InitialPosition& position) {
  if (!position.time) return "latest";
  return position.time == kMinTimestamp ? "trim_horizon" : format_time(*position.time);
}

void kinesis::StreamOptions::declare(Flags& flags) {
  flags.add("app_name", app_name, "Names the lease table; by default, the job's name");
  Flag& stream = flags.add("stream", stream_name, "The Kinesis stream's name or ARN");
  if (stream_name.empty()) stream.required();
  flags.add("endpoint_url", endpoint_url, "Of Kinesis; by default, the region's");
  flags.add("dynamodb_endpoint_url", dynamodb_endpoint_url, "By default the region's, or a local --endpoint_url");
  flags.add("region", region, "By default that of the ARN, the endpoint, or AWS's usual settings");
  flags.add("initial_position", initial_position, "For a new application: latest, trim_horizon or a time");
  flags.add("lease_checkpoint_interval", checkpoint_interval, "The least time between writes of positions");
  flags.add("storage_level", storage_level, "Where fetched records wait: memory_only, disk_only or memory_and_disk");
  credentials.declare(flags);
  flags.add("max_records", max_records, "End after this many records");
  flags.add("max_read_time", max_read_time, "End after this long");
  flags.add("memory_buffer", memory_buffer,
            "For fetched records; by default 16 MiB, or less under a small --memory_limit");
  flags.add("disk_buffer", disk_buffer, "For fetched records");
  flags.add("poll_interval", poll_interval, "Of a shard that has no backlog");
  flags.add("idle_after", idle_after, "With records' own times, stop waiting for a shard that is quiet for this long");
  flags.add("failover_time", failover_time, "How long an owner must be silent before it is replaced");
  flags.add("fetch_threads", fetch_threads, "The most requests for records at once");
  flags.add("read_share", read_share, "The most to take of each shard's allowance, which other consumers share");
  flags.add("enhanced_fan_out", enhanced_fan_out, "Have records pushed, with an allowance of this job's own");
  flags.add("consumer_name", consumer_name, "The name or ARN for --enhanced_fan_out; by default, --app_name");
  flags.add("readers", readers, "How many parts the shards are dealt into");
  flags.add("accept_lost_state", accept_lost_state, "Go on from the lease table, though the state for it is missing");
  flags.add("accept_lost_records", accept_lost_records, "Go on, though unread records may have expired");
  flags.add("drop_misrouted_aggregates", drop_misrouted_aggregates, "Drop what KPL sends again after a reshard");
}

}  // namespace millrace
