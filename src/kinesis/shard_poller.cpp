#include "kinesis/shard_poller.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "millrace/base/error.h"
#include "millrace/base/log.h"

namespace millrace::kinesis {
namespace {

using Kind = Position::Kind;

// Kinesis's limits, for each shard.
constexpr std::size_t kMostRecords = 10'000;
constexpr std::chrono::milliseconds kLeastPause{200};
constexpr double kBytesPerSecond = 2 << 20U;

// Of JSON, and about a second of a shard's allowance. A larger reply would only take memory.
constexpr std::size_t kReplyBytes = std::size_t{3} << 20U;
constexpr std::size_t kFirstLimit = 500;

}  // namespace

ShardPoller::ShardPoller(StreamApi& api, const StreamOptions& options, std::string shard, const Progress& from)
    : api_(api),
      options_(options),
      shard_(std::move(shard)),
      position_(from.position),
      scanned_through_(std::max(from.read_through, from.position.time)),
      limit_(kFirstLimit),
      expected_bytes_(kReplyBytes) {}

ShardPoller::Result ShardPoller::poll(const Roster& roster, Page spare, const Until& until) {
  const auto found = roster.entries.find(shard_);
  // Another process has ended it, and this feed is yet to be forgotten.
  if (found == roster.entries.end()) return {std::nullopt, options_.poll_interval};
  const Roster::Entry& entry = found->second;
  // Kinesis refuses a time that is still to come.
  if (position_.kind == Kind::kAtTimestamp && position_.time > roster.listed_at + std::chrono::seconds(2))
    return {Page{.end = position_, .read_through = entry.shard.is_open ? roster.listed_at : kMinTimestamp},
            options_.poll_interval};
  try {
    Result result = read(roster, entry, std::move(spare), until);
    failures_ = 0;
    return result;
  } catch (const aws::Error& error) {
    ++failures_;
    if (std::optional<Result> repaired = repair(error, roster, until)) return *std::move(repaired);
    return {std::nullopt, api_.client().patience().after(operation_, error, failures_)};
  }
}

ShardPoller::Result ShardPoller::read(const Roster& roster, const Roster::Entry& entry, Page spare,
                                      const Until& until) {
  // An iterator moves past expired records without a word. Kinesis takes some minutes to remove them.
  if (scanned_through_ != kMinTimestamp && !iterator_.empty() && !must_find_position_ &&
      scanned_through_ < roster.horizon()) {
    if (!std::exchange(has_warned_, true))
      log(LogLevel::kWarning,
          fmt::format(
              "{} of \"{}\" is being read at the very end of the retention period, where records may expire unread",
              shard_, api_.name()));
    if (scanned_through_ < roster.horizon() - std::chrono::minutes(5) && !options_.accept_lost_records)
      iterator_.clear();
  }
  if (iterator_.empty()) open(roster, until);
  if (iterator_.empty()) return {std::nullopt, kLeastPause};

  aws::Json request{{"ShardIterator", iterator_}, {"Limit", limit_}};
  const SteadyClock::time_point sent_at = SteadyClock::now();
  operation_ = "GetRecords";
  aws::Reply received{.body = std::move(spare.bytes)};
  api_.client().attempt(operation_, api_.is_named_by_arn() ? api_.naming_stream(request) : request, received, until);
  const Timestamp now = received.served_after;
  spare.bytes = std::move(received.body);
  RecordsReply reply =
      parse_records(std::move(spare), now, options_.drop_misrouted_aggregates ? &entry.shard : nullptr);
  const bool has_ended = reply.next_iterator.empty();
  const bool is_caught_up = reply.count == 0 && reply.behind == Duration(0);
  if (must_find_position_ && (reply.count > 0 || is_caught_up || has_ended)) {
    if (reply.first_sequence_number != position_.sequence_number) report_loss(roster);
    must_find_position_ = false;
  }
  const SteadyClock::duration pause = pace(reply, SteadyClock::now() - sent_at);

  Page& page = reply.page;
  if (is_skipping_) skip_what_was_read(page);
  if (page.end.is_past(position_)) position_ = page.end;
  // Once a shard has closed, its children's records arrive while it is silent.
  if (is_caught_up && entry.shard.is_open) page.read_through = std::min(now, roster.listed_at);
  if (has_ended) position_ = Position::end();
  if (reply.count > 0) scanned_through_ = page.read_through;
  else if (!must_find_position_ && reply.behind) scanned_through_ = std::max(scanned_through_, now - *reply.behind);
  page.end = position_;
  page.behind = reply.behind.value_or(Duration(0));
  iterator_ = std::move(reply.next_iterator);
  return {std::move(page), pause};
}

void ShardPoller::open(const Roster& roster, const Until& until) {
  const bool is_at_record = position_.kind == Kind::kAfterRecord;
  const bool may_have_expired = scanned_through_ < roster.horizon();
  if (may_have_expired && !is_at_record && scanned_through_ != kMinTimestamp) report_loss(roster);
  must_find_position_ = may_have_expired && is_at_record;

  aws::Json request = api_.naming_stream({{"ShardId", shard_}, {"ShardIteratorType", "TRIM_HORIZON"}});
  const bool is_at_time = position_.kind == Kind::kAtTimestamp && !starts_at_horizon_;
  if (is_at_time) {
    request["ShardIteratorType"] = "AT_TIMESTAMP";
    request["Timestamp"] = std::chrono::duration<double>(position_.time.time_since_epoch()).count();
  } else if (is_at_record && !starts_at_horizon_) {
    // Not after it, since the rest of an aggregate may be unread.
    request["ShardIteratorType"] = "AT_SEQUENCE_NUMBER";
    request["StartingSequenceNumber"] = position_.sequence_number;
  }
  is_skipping_ = std::exchange(starts_at_horizon_, false) || is_at_record;
  aws::Reply reply;
  operation_ = "GetShardIterator";
  try {
    // Kinesalite never answers for a time that no record has reached.
    const bool may_hang = is_at_time && !api_.client().endpoint().is_aws;
    api_.client().attempt(operation_, request, reply, may_hang ? until.within(std::chrono::seconds(1)) : until);
  } catch (const Interrupted&) {
    if (until.is_over()) throw;
    starts_at_horizon_ = true;
    return;
  }
  iterator_ = aws::Json::parse(reply.body).at("ShardIterator");
}

std::optional<ShardPoller::Result> ShardPoller::repair(const aws::Error& error, const Roster& roster,
                                                       const Until& until) {
  const bool had_iterator = !iterator_.empty();
  const bool is_missing = error.name() == "ResourceNotFoundException";
  if (error.name() == "ExpiredIteratorException") {
    iterator_.clear();
    return Result{std::nullopt, kLeastPause};
  }
  if (!is_missing && error.name() != "InvalidArgumentException") return std::nullopt;

  api_.describe_again(roster.stream.identity, until);
  iterator_.clear();
  if (is_missing && !api_.list_shards(until).shards.contains(shard_)) {
    if (scanned_through_ < roster.horizon()) report_loss(roster);
    position_ = Position::end();
    return Result{Page{.end = position_}, {}};
  }
  constexpr int kMostRepairs = 10;
  if (failures_ > kMostRepairs) return std::nullopt;
  starts_at_horizon_ = !had_iterator && position_.kind == Kind::kAfterRecord;
  return Result{std::nullopt, kLeastPause * failures_};
}

void ShardPoller::skip_what_was_read(Page& page) {
  const auto is_new = [this, &page](const Page::Entry& entry) {
    if (position_.kind != Kind::kAfterRecord)
      return position_.kind == Kind::kTrimHorizon || entry.arrival_time >= position_.time;
    return record_order(page.text(entry.sequence_number), entry.sub_sequence_number) >
           record_order(position_.sequence_number, position_.sub_sequence_number);
  };
  const auto first = std::ranges::find_if(page.entries, is_new);
  is_skipping_ = first == page.entries.end();
  page.next = static_cast<std::size_t>(first - page.entries.begin());
  // A position among records from before the start would let the rest of them through after a restart.
  if (is_skipping_ && position_.kind == Kind::kAtTimestamp) page.end = position_;
}

void ShardPoller::report_loss(const Roster& roster) {
  const bool is_known = scanned_through_ != kMinTimestamp;
  const std::string loss = fmt::format(
      "records in {} of \"{}\" may have expired unread: {}, and the stream's retention period reaches back only to {}",
      shard_, api_.name(),
      is_known ? "it was read up to " + format_time(scanned_through_) : "the lease table's position is gone",
      format_time(roster.horizon()));
  if (is_known && !options_.accept_lost_records)
    throw FatalError(loss + ". To go on from the oldest record, set accept_lost_records");
  log(LogLevel::kWarning, loss + "; going on from the oldest record");
  scanned_through_ = roster.horizon();
  has_warned_ = true;
}

SteadyClock::duration ShardPoller::pace(const RecordsReply& reply, SteadyClock::duration spent) {
  const bool has_backlog = reply.count >= limit_ || reply.behind.value_or(Duration(0)) > options_.poll_interval;
  const std::size_t reply_bytes = reply.page.bytes.size();
  if (reply.count > 0) limit_ = std::clamp<std::size_t>(kReplyBytes * reply.count / reply_bytes, 1, kMostRecords);
  expected_bytes_ = has_backlog ? std::max(kReplyBytes, reply_bytes) : reply_bytes;
  const auto allowance = std::chrono::ceil<Duration>(
      std::chrono::duration<double>(static_cast<double>(reply.billed_bytes) / kBytesPerSecond));
  // The least pause counts from the reply, since the request may have been held up on its way.
  return std::max<SteadyClock::duration>(
      kLeastPause, std::max(allowance, has_backlog ? Duration(0) : options_.poll_interval) - spent);
}

}  // namespace millrace::kinesis
