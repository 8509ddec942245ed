#include "connectors/kinesis/shard_scan.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "millrace/base/error.h"
#include "millrace/base/log.h"

namespace millrace::kinesis {
namespace {

using Kind = Position::Kind;

}  // namespace

ShardScan::ShardScan(StreamApi& api, const StreamOptions& options, std::string shard, const Progress& from)
    : api_(api),
      options_(options),
      shard_(std::move(shard)),
      position_(from.position),
      last_arrival_(from.last_arrival),
      read_through_(from.read_through),
      scanned_through_(std::max(from.read_through, from.position.time)) {}

std::optional<Fetched> ShardScan::wait_if_unreadable(const ShardMap& shard_map) const {
  const auto found = shard_map.entries.find(shard_);
  // Another process has ended it, and this feed is yet to be forgotten.
  if (found == shard_map.entries.end()) return Fetched{.pause = options_.poll_interval};
  // Kinesis refuses a time that is still to come.
  if (position_.kind == Kind::kAtTimestamp && position_.time > shard_map.listed_at + std::chrono::seconds(2)) {
    const Timestamp read_through = found->second.shard.is_open ? shard_map.listed_at : kMinTimestamp;
    return Fetched{Page{.end = position_, .read_through = read_through}, options_.poll_interval};
  }
  return std::nullopt;
}

RecordsReply ShardScan::parse(Page page, Timestamp now, const ShardMap& shard_map) const {
  const Shard& shard = shard_map.entries.at(shard_).shard;
  return parse_records(std::move(page), now, options_.drop_misrouted_aggregates ? &shard : nullptr);
}

Page ShardScan::advance(RecordsReply reply, Timestamp now, const ShardMap& shard_map) {
  const Shard& shard = shard_map.entries.at(shard_).shard;
  Page& page = reply.page;
  if (is_skipping_) skip_what_was_read(page);
  const bool has_new_records = page.end.is_past(position_);
  const bool goes_on = !reply.continuation.empty();
  const bool has_ended = is_at_end(reply, shard, has_new_records);
  const bool is_caught_up = goes_on && reply.count == 0 && reply.behind == Duration(0);
  if (must_find_position_ && (reply.count > 0 || is_caught_up || has_ended)) {
    if (reply.first_sequence_number != position_.sequence_number) report_loss(shard_map);
    must_find_position_ = false;
  }

  if (has_new_records) {
    position_ = page.end;
    last_arrival_ = std::max(last_arrival_, page.read_through);
    scanned_through_ = page.read_through;
    has_moved_ = true;
  } else if (goes_on && reply.count == 0 && reply.behind && !must_find_position_) {
    scanned_through_ = std::max(scanned_through_, now - *reply.behind);
  } else if (reply.count > 0) {
    scanned_through_ = std::max(scanned_through_, page.read_through);
  }
  // Once a shard has closed, its children's records arrive while it is silent.
  if (is_caught_up && shard.is_open) page.read_through = std::min(now, shard_map.listed_at);
  read_through_ = std::max(read_through_, page.read_through);
  if (has_ended) position_ = Position::end();
  page.end = position_;
  page.behind = reply.behind.value_or(Duration(0));
  continuation_ = std::move(reply.continuation);
  return std::move(page);
}

/// A continuation moves past expired records without a word. So one that has fallen well behind the retention period is
/// dropped, and the next must find the position again. Kinesis takes some minutes to remove records.
void ShardScan::watch_retention(const ShardMap& shard_map) {
  if (scanned_through_ == kMinTimestamp || scanned_through_ >= shard_map.horizon()) return;
  if (continuation_.empty() || must_find_position_) return;
  if (!std::exchange(has_warned_, true)) {
    log(LogLevel::kWarning,
        fmt::format(
            "{} of \"{}\" is being read at the very end of the retention period, where records may expire unread",
            shard_, api_.name()));
  }
  // One that has given nothing new is kept, or it would never get past the position's own record.
  const bool is_well_behind = scanned_through_ < shard_map.horizon() - std::chrono::minutes(5);
  if (is_well_behind && has_moved_ && !options_.accept_lost_records) continuation_.clear();
}

/// An end is for good, so a missing continuation alone does not prove one. The reply must name the shard's children.
/// Some stand-ins never do, so polling also accepts a shard that is listed as closed, if a second iterator runs out
/// with nothing new.
bool ShardScan::is_at_end(const RecordsReply& reply, const Shard& shard, bool has_new_records) {
  if (has_new_records) has_seemed_to_end_ = false;
  if (!reply.continuation.empty()) return false;
  if (reply.names_children) return true;
  return !options_.enhanced_fan_out && !shard.is_open && std::exchange(has_seemed_to_end_, true);
}

/// If the shard has long been quiet at its position, a time in that silence which no unread record comes before.
/// Kinesis takes a call for every few minutes of an empty stretch, so it is better not to go through one again.
std::optional<Timestamp> ShardScan::end_of_silence() const {
  // This is far more than arrival times are ever out of order by.
  constexpr std::chrono::minutes kMargin{5};
  if (read_through_ == kMinTimestamp) return std::nullopt;
  const Timestamp time = read_through_ - kMargin;
  const Timestamp start = position_.kind == Kind::kAtTimestamp ? position_.time : kMinTimestamp;
  if (time <= std::max(last_arrival_, start)) return std::nullopt;
  return time;
}

StartingPosition ShardScan::choose_start(const ShardMap& shard_map) {
  const bool is_at_record = position_.kind == Kind::kAfterRecord;
  const bool may_have_expired = is_past_retention(shard_map);
  if (may_have_expired && !is_at_record && scanned_through_ != kMinTimestamp) report_loss(shard_map);
  must_find_position_ = may_have_expired && is_at_record;

  std::optional<Timestamp> time;
  if (opening_ == Opening::kAfterSilence && !must_find_position_) time = end_of_silence();
  if (opening_ == Opening::kAfterSilence && !time) opening_ = Opening::kAtPosition;
  if (opening_ == Opening::kAtPosition && position_.kind == Kind::kAtTimestamp) time = position_.time;

  if (time) return {.type = "AT_TIMESTAMP", .time = time};
  // It starts at the record and not after it, since the rest of an aggregate may be unread.
  if (is_at_record && opening_ == Opening::kAtPosition)
    return {.type = "AT_SEQUENCE_NUMBER", .sequence_number = position_.sequence_number};
  return {};
}

void ShardScan::note_opened(std::string continuation) {
  continuation_ = std::move(continuation);
  is_skipping_ = position_.kind == Kind::kAfterRecord || opening_ == Opening::kAtHorizon;
  opening_ = Opening::kAfterSilence;
  has_moved_ = false;
}

void ShardScan::fall_back() {
  opening_ = opening_ == Opening::kAfterSilence ? Opening::kAtPosition : Opening::kAtHorizon;
}

std::optional<Fetched> ShardScan::repair(const aws::Error& error, int failures, Duration least_pause,
                                         const ShardMap& shard_map, const Until& until) {
  const bool was_open = !continuation_.empty();
  const bool is_missing = error.name() == "ResourceNotFoundException";
  if (!is_missing && error.name() != "InvalidArgumentException") return std::nullopt;

  api_.describe_again(shard_map.stream.identity, until);
  continuation_.clear();
  if (is_missing && !api_.list_shards(until).shards.contains(shard_)) {
    if (is_past_retention(shard_map)) report_loss(shard_map);
    position_ = Position::end();
    return Fetched{Page{.end = position_}};
  }
  constexpr int kMostRepairs = 10;
  if (failures > kMostRepairs) return std::nullopt;
  // An initial time is refused only while it is still to come, and is then asked for again.
  if (!was_open && (opening_ == Opening::kAfterSilence || position_.kind == Kind::kAfterRecord)) fall_back();
  return Fetched{.pause = least_pause * failures};
}

void ShardScan::skip_what_was_read(Page& page) {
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

void ShardScan::report_loss(const ShardMap& shard_map) {
  const bool is_known = scanned_through_ != kMinTimestamp;
  const std::string loss = fmt::format(
      "records in {} of \"{}\" may have expired unread: {}, and the stream's retention period reaches back only to {}",
      shard_, api_.name(),
      is_known ? "it was read up to " + format_time(scanned_through_) : "the lease table's position is gone",
      format_time(shard_map.horizon()));
  if (is_known && !options_.accept_lost_records)
    throw FatalError(loss + ". To go on from the oldest record, set accept_lost_records");
  log(LogLevel::kWarning, loss + "; going on from the oldest record");
  scanned_through_ = shard_map.horizon();
  has_warned_ = true;
}

}  // namespace millrace::kinesis
