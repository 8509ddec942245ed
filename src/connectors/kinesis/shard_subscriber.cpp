#include "connectors/kinesis/shard_subscriber.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace millrace::kinesis {
namespace {

constexpr std::string_view kSubscribeToShard = "SubscribeToShard";

// Kinesis takes one call a second for a consumer and a shard. The rest allows for a call that was slow to get there.
constexpr Duration kTimeBetweenSubscriptions{1'100};

}  // namespace

ShardSubscriber::ShardSubscriber(StreamApi& api, FanOut& fan_out, const StreamOptions& options, std::string shard,
                                 const Progress& from, std::function<void()> on_news)
    : api_(api), fan_out_(fan_out), scan_(api, options, std::move(shard), from), on_news_(std::move(on_news)) {}

Fetched ShardSubscriber::fetch(const ShardMap& shard_map, Page spare, const Until& until) {
  if (std::optional<Fetched> wait = scan_.wait_if_unreadable(shard_map)) return unsubscribe(*std::move(wait));
  try {
    return inbox_ ? take_next(shard_map, std::move(spare)) : subscribe(shard_map, until);
  } catch (const aws::Error& error) {
    // Its events would otherwise hold their memory for as long as the repair takes.
    inbox_.reset();
    ++failures_;
    return unsubscribe(recover(error, shard_map, until));
  }
}

Fetched ShardSubscriber::subscribe(const ShardMap& shard_map, const Until& until) {
  consumer_arn_ = fan_out_.consumer_arn(shard_map.stream, until);
  const StartingPosition start = choose_start(shard_map);
  aws::Json position{{"Type", start.type}};
  if (start.time) position["Timestamp"] = to_epoch_seconds(*start.time);
  if (!start.sequence_number.empty()) position["SequenceNumber"] = start.sequence_number;
  const aws::Request request = api_.client().signed_request(
      kSubscribeToShard, {{"ConsumerARN", consumer_arn_}, {"ShardId", scan_.shard()}, {"StartingPosition", position}},
      until);

  // This comes last, since finding the consumer or the credentials may have taken long.
  if (!fan_out_.holds_leases()) return {.pause = Duration(200)};
  inbox_ = fan_out_.streams().open(request, on_news_);
  subscribed_at_ = SteadyClock::now();
  has_had_event_ = false;
  return {.awaits = Fetched::Awaits::kNews};
}

StartingPosition ShardSubscriber::choose_start(const ShardMap& shard_map) {
  // Unlike an iterator, a continuation number never expires, and after a long outage would pass over a loss.
  if (scan_.is_past_retention(shard_map)) scan_.drop_continuation();
  if (scan_.continuation().empty()) return scan_.choose_start(shard_map);
  // A stand-in starts from the beginning if the number is not a record's.
  scan_.expect_repeats();
  return {.type = "AFTER_SEQUENCE_NUMBER", .sequence_number = scan_.continuation()};
}

Fetched ShardSubscriber::take_next(const ShardMap& shard_map, Page spare) {
  const aws::EventInbox::Item item = inbox_->take();
  if (const auto* event = std::get_if<aws::Event>(&item)) return read_event(*event, shard_map, std::move(spare));
  if (const auto* end = std::get_if<aws::EventStreamEnd>(&item)) {
    require_orderly(*end);
    return unsubscribe({});
  }
  return {.awaits = Fetched::Awaits::kNews};
}

Fetched ShardSubscriber::read_event(const aws::Event& event, const ShardMap& shard_map, Page spare) {
  const aws::EventMessage& message = event.message;
  const std::string kind = message.header(":message-type");
  if (kind == "exception")
    throw api_.client().error_in(kSubscribeToShard, 200, message.payload, message.header(":exception-type"));
  if (kind == "error") {
    // Such a frame is for a fault that the service's model has no name for, so it is taken for one of the server's.
    const aws::Json fault{{"message", message.header(":error-message")}};
    throw api_.client().error_in(kSubscribeToShard, 500, fault.dump(-1, ' ', true, aws::Json::error_handler_t::replace),
                                 message.header(":error-code"));
  }
  // The first event is an `initial-response`, and the service may add other kinds.
  if (message.header(":event-type") != "SubscribeToShardEvent") return {};

  spare.bytes.assign(message.payload);
  RecordsReply reply = scan_.parse(std::move(spare), event.sent_after, shard_map);
  if (scan_.continuation().empty()) scan_.note_opened("");
  Fetched fetched{scan_.advance(std::move(reply), event.sent_after, shard_map)};
  has_had_event_ = true;
  failures_ = 0;
  api_.client().retry_strategy().note_success(kSubscribeToShard);

  scan_.watch_retention(shard_map);
  if (scan_.continuation().empty()) return unsubscribe(std::move(fetched));
  return fetched;
}

/// Throws `aws::Error` unless the subscription has worked and has run its course.
void ShardSubscriber::require_orderly(const aws::EventStreamEnd& end) const {
  if (end.status != 0 && end.status != 200) throw api_.client().error_in(kSubscribeToShard, end.status, end.body);
  if (end.failure.empty() && has_had_event_) return;
  throw aws::Error(
      aws::Error::Kind::kUnreachable, "",
      fmt::format("the subscription to {} of \"{}\" at {}, over HTTP/2, failed: {}", scan_.shard(), api_.name(),
                  api_.client().endpoint().url, end.failure.empty() ? "it ended before its first event" : end.failure));
}

Fetched ShardSubscriber::recover(const aws::Error& error, const ShardMap& shard_map, const Until& until) {
  if (error.name() == "ResourceInUseException") {
    // For five seconds after a subscription, Kinesis refuses another, so this is usual after a restart.
    constexpr int kUsualRefusals = 6;
    if (has_had_event_ || failures_ > kUsualRefusals) fan_out_.warn_of_rival(scan_.shard());
    return {};
  }
  if (error.name() == "ResourceNotFoundException") {
    fan_out_.doubt_consumer(consumer_arn_);
    if (fan_out_.consumer_arn(shard_map.stream, until) != consumer_arn_) return {};
  }
  if (std::optional<Fetched> repaired = scan_.repair(error, failures_, Duration(200), shard_map, until))
    return *std::move(repaired);
  return {.pause = api_.client().retry_strategy().delay_after(kSubscribeToShard, error, failures_)};
}

Fetched ShardSubscriber::unsubscribe(Fetched outcome) {
  inbox_.reset();
  outcome.pause = std::max(outcome.pause, subscribed_at_ + kTimeBetweenSubscriptions - SteadyClock::now());
  outcome.awaits = Fetched::Awaits::kReader;
  return outcome;
}

}  // namespace millrace::kinesis
