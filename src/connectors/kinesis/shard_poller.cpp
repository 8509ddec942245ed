#include "connectors/kinesis/shard_poller.h"

#include <algorithm>
#include <utility>

namespace millrace::kinesis {

ShardPoller::ShardPoller(StreamApi& api, const StreamOptions& options, std::string shard, const Progress& from)
    : api_(api), scan_(api, options, std::move(shard), from), pace_(options) {}

Fetched ShardPoller::fetch(const ShardMap& shard_map, Page spare, const Until& until) {
  if (std::optional<Fetched> wait = scan_.wait_if_unreadable(shard_map)) return *std::move(wait);
  try {
    Fetched fetched = poll(shard_map, std::move(spare), until);
    failures_ = 0;
    return fetched;
  } catch (const aws::Error& error) {
    ++failures_;
    return recover(error, shard_map, until);
  }
}

Fetched ShardPoller::poll(const ShardMap& shard_map, Page spare, const Until& until) {
  scan_.watch_retention(shard_map);
  if (scan_.continuation().empty()) open(shard_map, until);
  if (scan_.continuation().empty()) return {.pause = pace_.least_pause()};

  aws::Json request{{"ShardIterator", scan_.continuation()}, {"Limit", pace_.limit()}};
  const SteadyClock::time_point sent_at = SteadyClock::now();
  operation_ = "GetRecords";
  aws::Reply received{.body = std::move(spare.bytes)};
  api_.client().attempt(operation_, api_.is_named_by_arn() ? api_.naming_stream(request) : request, received, until);
  spare.bytes = std::move(received.body);
  RecordsReply reply = scan_.parse(std::move(spare), received.served_after, shard_map);
  const SteadyClock::duration pause = pace_.pause_after(reply, SteadyClock::now() - sent_at);
  return {scan_.advance(std::move(reply), received.served_after, shard_map), pause};
}

void ShardPoller::open(const ShardMap& shard_map, const Until& until) {
  const StartingPosition start = scan_.choose_start(shard_map);
  aws::Json request = api_.naming_stream({{"ShardId", scan_.shard()}, {"ShardIteratorType", start.type}});
  if (start.time) request["Timestamp"] = to_epoch_seconds(*start.time);
  if (!start.sequence_number.empty()) request["StartingSequenceNumber"] = start.sequence_number;
  aws::Reply reply;
  operation_ = "GetShardIterator";
  try {
    // Kinesalite never answers for a time that no record has reached.
    const bool may_hang = start.time && !api_.client().endpoint().is_aws;
    api_.client().attempt(operation_, request, reply, may_hang ? until.within(std::chrono::seconds(1)) : until);
  } catch (const Interrupted&) {
    if (until.is_over()) throw;
    scan_.fall_back();
    return;
  }
  scan_.note_opened(aws::Json::parse(reply.body).at("ShardIterator"));
}

Fetched ShardPoller::recover(const aws::Error& error, const ShardMap& shard_map, const Until& until) {
  if (error.name() == "ExpiredIteratorException") {
    scan_.drop_continuation();
    return {.pause = pace_.least_pause()};
  }
  if (std::optional<Fetched> repaired = scan_.repair(error, failures_, pace_.least_pause(), shard_map, until))
    return *std::move(repaired);
  // A shard throttles when its consumers compete, which is just when the job must keep to its share of the calls.
  const SteadyClock::duration delay = api_.client().retry_strategy().delay_after(operation_, error, failures_);
  return {.pause = std::max<SteadyClock::duration>(delay, pace_.least_pause())};
}

}  // namespace millrace::kinesis
