#include "connectors/kinesis/stream_api.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/substrings.h"
#include "millrace/base/error.h"

namespace millrace::kinesis {
namespace {

using aws::Json;
using aws::member_or;

Shard parse_shard(const Json& listed) {
  const Json& keys = listed.at("HashKeyRange");
  Shard shard{listed.at("ShardId"),
              {},
              keys.at("StartingHashKey"),
              keys.at("EndingHashKey"),
              member_or<std::string>(listed.at("SequenceNumberRange"), "EndingSequenceNumber", "").empty()};
  for (const char* name : {"ParentShardId", "AdjacentParentShardId"}) {
    if (auto parent = member_or<std::string>(listed, name, ""); !parent.empty())
      shard.parents.push_back(std::move(parent));
  }
  return shard;
}

/// A listing that was taken during a reshard may have a closed shard and not yet its children.
bool is_whole(const Listing& listing) {
  std::set<std::string> parents;
  for (const auto& [id, shard] : listing.shards) parents.insert(shard.parents.begin(), shard.parents.end());
  return !listing.shards.empty() && std::ranges::all_of(listing.shards, [&parents](const auto& each) {
    return each.second.is_open || parents.contains(each.first);
  });
}

std::set<std::string> open_shards(const Listing& listing) {
  std::set<std::string> ids;
  for (const auto& [id, shard] : listing.shards) {
    if (shard.is_open) ids.insert(id);
  }
  return ids;
}

/// Calls `ask` with each page's request.
template <class Ask>
Listing gather_pages(Json request, const Ask& ask) {
  Listing listing;
  while (true) {
    const aws::JsonClient::Answer page = ask(request);
    if (listing.time == kMinTimestamp) listing.time = page.served_after;
    for (const Json& listed : page.body.at("Shards")) listing.shards[listed.at("ShardId")] = parse_shard(listed);
    const auto token = member_or<std::string>(page.body, "NextToken", "");
    if (token.empty()) return listing;
    request = {{"NextToken", token}};  // Kinesis refuses it together with a name or a filter.
  }
}

}  // namespace

std::string bare_stream_name(const std::string& stream) { return std::string(detail::after_last(stream, '/')); }

StreamAddress::StreamAddress(std::string name_or_arn, const std::string& endpoint_url, std::string given_region)
    : stream(std::move(name_or_arn)), region(std::move(given_region)) {
  std::string arn_region;
  if (!RE2::FullMatch(stream, R"((?:arn:[\w-]+:kinesis:([\w-]+):\d+:stream/)?[\w.-]{1,128})", &arn_region)) {
    throw std::invalid_argument(
        fmt::format("the stream \"{}\" is neither an ARN nor a name of 1 to 128 letters, digits and _.-", stream));
  }
  endpoint = aws::find_endpoint("kinesis", endpoint_url, arn_region.empty() ? region : arn_region);
  if (region.empty()) region = endpoint.region;
}

StreamApi::StreamApi(const StreamAddress& address, const aws::Credentials& credentials)
    : stream_(address.stream),
      client_({"Kinesis", "kinesis", "Kinesis_20131202", "application/x-amz-json-1.1"}, address.endpoint, credentials) {
}

Json StreamApi::naming_stream(Json request) const {
  request[is_named_by_arn() ? "StreamARN" : "StreamName"] = stream_;
  return request;
}

void StreamApi::give_up(const aws::Error& error) const {
  if (error.name() != "ResourceNotFoundException") throw FatalError(error.what());
  throw FatalError(
      fmt::format("the stream \"{}\" does not exist; check its name, region and account ({})", stream_, error.what()));
}

aws::JsonClient::Answer StreamApi::call(std::string_view operation, const Json& request, const Until& until) {
  Backoff missing({.attempts = RetryPolicy::kNoLimit, .give_up_after = kNewStreamTimeout});
  for (;; until.sleep_for(std::chrono::milliseconds(500))) {
    try {
      return client_.call(operation, request, until);
    } catch (const aws::Error& error) {
      if (error.name() == "ExpiredNextTokenException") throw;
      const bool may_be_new = error.name() == "ResourceNotFoundException" && missing.next_delay();
      if (!may_be_new && error.name() != "ResourceInUseException") give_up(error);
    }
  }
}

StreamSummary StreamApi::describe(const Until& until) {
  for (;; until.sleep_for(std::chrono::milliseconds(500))) {
    const Json summary = call("DescribeStreamSummary", naming_stream({}), until).body.at("StreamDescriptionSummary");
    if (summary.at("StreamStatus") == "DELETING")
      throw FatalError(fmt::format("the stream \"{}\" is being deleted", stream_));
    if (summary.at("StreamStatus") == "CREATING") {
      warn_of_creation();
      continue;
    }
    const Timestamp created = aws::from_epoch_seconds(summary.at("StreamCreationTimestamp"));
    const std::string arn = summary.at("StreamARN");
    return {fmt::format("{}, created {}", arn, format_time(created)),
            std::chrono::hours(summary.at("RetentionPeriodHours").get<int>()), arn};
  }
}

StreamSummary StreamApi::describe_again(const std::string& identity, const Until& until) {
  StreamSummary summary = describe(until);
  if (summary.identity == identity) return summary;
  throw FatalError(fmt::format("the stream was deleted and recreated while it was being read: it was {}, and is now {}",
                               identity, summary.identity));
}

void StreamApi::warn_of_creation() { warnings_.warn(fmt::format("the stream \"{}\" is still being created", stream_)); }

StreamState StreamApi::ask_for_state(const Until& until) {
  using Status = StreamState::Status;
  aws::Reply reply;
  try {
    client_.attempt("DescribeStreamSummary", naming_stream({}), reply, until);
  } catch (const aws::Error& error) {
    return {error.name() == "ResourceNotFoundException" ? Status::kMissing : Status::kUnknown};
  }
  const Json summary = Json::parse(reply.body).at("StreamDescriptionSummary");
  StreamState state{summary.at("StreamStatus") == "CREATING" ? Status::kCreating : Status::kReady};
  if (const auto kibibytes = member_or<std::size_t>(summary, "MaxRecordSizeInKiB", 0); kibibytes != 0)
    state.most_record_bytes = kibibytes << 10U;
  state.ignores_keys = member_or<std::string>(summary, "RecordDistributionStrategy", "") == "AUTO";
  return state;
}

Listing StreamApi::list_shards(const Until& until) {
  for (;; until.sleep_for(std::chrono::milliseconds(200))) {
    try {
      Listing listing =
          gather_pages(naming_stream({}), [&](const Json& request) { return call("ListShards", request, until); });
      listing.whole_at = listing.time;
      if (is_whole(listing)) return listing;
    } catch (const aws::Error&) {  // NOLINT(bugprone-empty-catch): the token has expired, so the listing starts again.
    }
  }
}

std::optional<Listing> StreamApi::list_filtered(const Json& filter, const Until& until) {
  try {
    return gather_pages(naming_stream({{"ShardFilter", filter}}),
                        [&](const Json& request) { return client_.call("ListShards", request, until); });
  } catch (const aws::Error&) {
    return std::nullopt;
  }
}

Listing StreamApi::list_shards_again(const Listing& known, const Until& until) {
  // Closed shards change only by expiring, which need not be known at once.
  constexpr std::chrono::minutes kWholeInterval{1};
  const std::set<std::string> were_open = open_shards(known);
  if (were_open.size() == known.shards.size()) return list_shards(until);
  const std::optional<Listing> open = list_filtered({{"Type", "AT_LATEST"}}, until);
  if (!open || open_shards(*open) != were_open || open->time > known.whole_at + kWholeInterval)
    return list_shards(until);
  return {known.shards, open->time, known.whole_at};
}

std::set<std::string> StreamApi::find_closed_before(Timestamp time, const Listing& listing, const Until& until) {
  // Arrival times are approximate, and so may be a little after their shard's end.
  constexpr std::chrono::minutes kMargin{1};
  const double seconds = to_epoch_seconds(std::min(time, listing.time) - kMargin);
  const std::optional<Listing> since = list_filtered({{"Type", "FROM_TIMESTAMP"}, {"Timestamp", seconds}}, until);
  if (!since || since->shards.empty()) return {};
  std::set<std::string> closed;
  for (const auto& [id, shard] : listing.shards) {
    if (!shard.is_open && !since->shards.contains(id)) closed.insert(id);
  }
  return closed;
}

Timestamp StreamApi::time_at(SteadyClock::time_point moment, const Until& until) {
  // Dates are in whole seconds, so the reply with which one changes is the most exact.
  const SteadyClock::time_point give_up_at = SteadyClock::now() + std::chrono::milliseconds(1'100);
  Timestamp best = kMinTimestamp;
  for (std::optional<Timestamp> first;; until.sleep_for(std::chrono::milliseconds(20))) {
    const Timestamp date = call("ListShards", naming_stream({{"MaxResults", 1}}), until).date;
    const SteadyClock::time_point now = SteadyClock::now();
    best = std::max(best, date - std::chrono::ceil<Duration>(now - moment));
    if (date != first.value_or(date) || now > give_up_at) return best;
    first = date;
  }
}

}  // namespace millrace::kinesis
