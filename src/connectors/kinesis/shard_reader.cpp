#include "connectors/kinesis/shard_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "millrace/metrics/metrics.h"

namespace millrace::kinesis {
namespace {

/// Arrival times are approximate, and a record can be read only a little after its own.
constexpr Duration kArrivalMargin{2'000};

}  // namespace

class ShardReader::ShardPart final : public Part {
 public:
  ShardPart(ShardReader& reader, const ShardMap::Entry& entry, const std::string& id, Progress& progress)
      : reader_(reader), entry_(entry), id_(id), progress_(progress) {}

  std::string name() const override { return id_; }
  PartTime& time() override { return progress_.event_time; }
  PartStatus status() const override { return reader_.status_of(entry_, progress_); }

  bool read(PartReading& reading) override {
    const bool has_row = &progress_ != &reader_.not_started_;
    return has_row && reader_.may_start(entry_) && reader_.read_shard(id_, progress_, reading);
  }

 private:
  ShardReader& reader_;
  const ShardMap::Entry& entry_;
  const std::string& id_;
  Progress& progress_;
};

ShardReader::ShardReader(Source& source, CursorTracker<Cursor>& tracker, ManualWatermark* watermark,
                         BundleFinalizer& finalizer, Output<Record>& out)
    : source_(source),
      tracker_(tracker),
      cursor_(tracker.cursor()),
      watermark_(watermark),
      finalizer_(finalizer),
      out_(out),
      consumer_(source.consumer_for(cursor_.job)),
      news_(consumer_->signal_for(cursor_.reader)),
      shard_map_(consumer_->shard_map()) {}

Continuation ShardReader::run(const CheckpointInfo& checkpoints) {
  Duration delay{1'000};
  if (!shard_map_) return Continuation::resume_after(delay / 2);
  const bool is_new_shard_map = cursor_.roster_version != shard_map_->version;
  if (is_new_shard_map) follow_shard_map(cursor_, *shard_map_, source_);
  cursor_.started_at = cursor_.started_at.value_or(wall_time());

  bool is_open = !checkpoints.is_last_turn;
  std::optional<Timestamp> batch_end;
  if (const std::optional<BatchClock>& clock = source_.timing().batches) {
    clock->raise_to(shard_map_->metadata.batch_end);
    const BatchClock::Turn batch = clock->begin_turn(*watermark_, checkpoints);
    is_open = batch.is_open;
    delay = std::min(delay, batch.time_left);
    batch_end = batch.batch_end;
  }
  ReaderTurn turn(consumer_->parts(), cursor_.reader, tracker_.yield_signal());
  is_in_touch_ = consumer_->is_in_touch();
  PartList<ShardPart> list = list_parts();
  const std::vector<Part*> parts = list.pointers();
  if (is_open && turn.read(parts)) delay = {};
  if (watermark_ == nullptr || batch_end) {
    turn.finish(parts);
  } else if (source_.timing().time_of) {
    turn.finish(parts, *watermark_);
  } else {
    turn.finish(parts, *watermark_, shard_map_->listed_at - kArrivalMargin);
  }
  const bool is_done = has_reached_limit();
  if (is_done || !source_.is_bounded())
    commit_later(is_done || is_new_shard_map || checkpoints.is_last_turn, batch_end);
  if (is_done) return Continuation::done();
  if (const auto limit = source_.options().max_read_time)
    delay = std::min(delay, *cursor_.started_at + *limit - wall_time());
  // Other runners poll a source that has a signal, which is wasted on one with no shards.
  const Continuation next = Continuation::resume_after(std::max(delay, Duration(0)));
  return has_shards_to_read_ || source_.is_embedded() ? next.or_when(news_) : next;
}

bool ShardReader::has_reached_limit() const {
  const StreamOptions& options = source_.options();
  return (options.max_records && cursor_.records >= *options.max_records) ||
         (options.max_read_time && wall_time() >= cursor_.started_at.value_or(kMinTimestamp) + *options.max_read_time);
}

bool ShardReader::may_start(const ShardMap::Entry& entry) const {
  if (entry.parents_have_ended || !source_.is_bounded()) return entry.parents_have_ended;
  // A bounded read commits only as a whole, and its one reader knows of every shard.
  return std::ranges::all_of(entry.shard.parents, [this](const std::string& parent) {
    const auto known = cursor_.shards.find(parent);
    return known == cursor_.shards.end() || known->second.position.has_ended();
  });
}

PartList<ShardReader::ShardPart> ShardReader::list_parts() {
  PartList<ShardPart> parts;
  parts.add_in_turn(cursor_.shards, cursor_.last_read, [this](auto& shard) {
    return ShardPart(*this, shard_map_->entries.at(shard.first), shard.first, shard.second);
  });
  for (const auto& [id, entry] : shard_map_->entries) {
    if (cursor_.includes(entry) && !cursor_.shards.contains(id)) parts.add({*this, entry, id, not_started_});
  }
  return parts;
}

PartStatus ShardReader::status_of(const ShardMap::Entry& entry, const Progress& progress) const {
  const Timestamp start =
      progress.position.kind == Position::Kind::kAtTimestamp ? progress.position.time : kMinTimestamp;
  const Timestamp arrival = std::max({progress.read_through, entry.ancestors_read_through, start});
  PartStatus status{.progress = PartStatus::Progress::kBehind, .clock = arrival, .time_behind = progress.behind};
  if (source_.timing().time_of) {
    status.reached = entry.parents_event_time.value_or(kMinTimestamp);
  } else {
    status.reached = arrival - kArrivalMargin;
    status.is_stamped_by_server = true;
  }

  // A shard is quiet only while Kinesis keeps saying that it has no more, so throttling or an outage is no silence.
  const bool is_fresh =
      is_in_touch_ && progress.read_through + longest_silence_of_shard(source_.options()) >= shard_map_->listed_at;
  if (progress.position.has_ended()) {
    status.progress = PartStatus::Progress::kEnded;
  } else if (progress.read_through > progress.last_arrival) {
    status.progress = is_fresh ? PartStatus::Progress::kCaughtUp : PartStatus::Progress::kUnknown;
  }
  return status;
}

bool ShardReader::read_shard(const std::string& shard, Progress& progress, PartReading& reading) {
  if (progress.position.has_ended() || has_reached_limit()) return false;
  has_shards_to_read_ = true;
  while (std::unique_ptr<PageStore::Stored> stored = consumer_->fetcher().take(shard, progress, news_)) {
    const Position before = progress.position;
    const bool must_end = read_page(shard, progress, std::move(stored), reading);
    if (progress.position != before) moved_.shards[shard] = progress;
    if (must_end) return true;
    cursor_.last_read = shard;
    if (progress.position.has_ended()) return true;
  }
  return false;
}

bool ShardReader::read_page(const std::string& shard, Progress& progress, std::unique_ptr<PageStore::Stored> stored,
                            PartReading& reading) {
  static const Counter records_read("kinesis", "records_read");
  static const Counter dropped_aggregates("kinesis", "dropped_aggregates");
  Page& page = stored->page();
  const std::size_t first = page.next;
  const auto allowed = static_cast<std::size_t>(source_.options().max_records.value_or(INT64_MAX) - cursor_.records);
  const std::size_t end = first + std::min(page.entries.size() - first, allowed);
  const bool has_own_times = static_cast<bool>(source_.timing().time_of);
  const bool is_in_batches = source_.timing().batches.has_value();
  // A record whose arrival time is further out of order than the margin is still not to be dropped as late.
  const Timestamp earliest = watermark_ == nullptr ? kMinTimestamp : watermark_->current();

  bool must_yield = false;
  while (page.next < end && !must_yield) {
    const Page::Entry& entry = page.entries[page.next++];
    progress.last_arrival = std::max(progress.last_arrival, entry.arrival_time);
    const auto fill = [&](Record& record) { page.fill(record, entry, shard); };
    if (has_own_times) {
      Record record;
      fill(record);
      const Timestamp time = time_of(record);
      out_.emit_at(time, std::move(record));
      must_yield = !reading.go_on_after(time, progress.last_arrival);
    } else {
      out_.emit_filled_at(is_in_batches ? earliest : std::max(entry.arrival_time, earliest), fill);
      must_yield = !reading.go_on();
    }
  }
  cursor_.records += static_cast<std::int64_t>(page.next - first);
  records_read.inc(static_cast<std::int64_t>(page.next - first));
  progress.read_through = std::max(progress.read_through, progress.last_arrival);
  progress.latest_event = std::max(progress.latest_event, progress.event_time.certain(progress.last_arrival));
  progress.behind = page.behind;

  if (page.next < page.entries.size()) {
    if (page.next > first) progress.position = page.position_after(page.entries[page.next - 1]);
    consumer_->fetcher().put_back(shard, std::move(stored), progress.position);
    return true;
  }
  progress.position = std::move(page.end);
  progress.read_through = std::max(progress.read_through, page.read_through);
  if (page.dropped_aggregates > 0) dropped_aggregates.inc(page.dropped_aggregates);
  Gauge("kinesis", "millis_behind_latest/" + shard).set(progress.position.has_ended() ? 0 : page.behind.count());
  if (must_yield) cursor_.last_read = shard;
  return must_yield;
}

Timestamp ShardReader::time_of(const Record& record) const {
  try {
    return source_.timing().time_of(record);
  } catch (const std::exception& error) {
    throw std::runtime_error(
        fmt::format("{}, on the record {} of {}", error.what(), record.sequence_number, record.shard_id));
  }
}

/// A finalization may be lost, so now and then all that the table lacks is committed again.
void ShardReader::commit_later(bool is_thorough, std::optional<Timestamp> batch_end) {
  if (is_thorough) {
    for (const auto& [shard, progress] : cursor_.shards) {
      if (progress.is_news_to(shard_map_->entries.at(shard).stored)) moved_.shards[shard] = progress;
    }
  }
  std::optional<Timestamp> through;
  if (source_.keeps_state()) {
    moved_.job = cursor_.job;
  } else if (source_.is_bounded()) {
    through = kEndOfGlobalWindow;
  } else if (batch_end) {
    through = *batch_end - Duration(1);
    // Only a batch that ends early can be reached again by a later run's clock.
    if (is_thorough && (has_reached_limit() || watermark_->current() == *batch_end)) moved_.batch_end = *batch_end;
  }
  if (moved_.shards.empty() && moved_.batch_end == kMinTimestamp) return;
  if (std::ranges::any_of(moved_.shards, [](const auto& each) { return each.second.position.has_ended(); }))
    finalizer_.request_commit();
  finalizer_.after_delivery(through, [consumer = std::weak_ptr(consumer_), commit = std::move(moved_)] {
    if (const std::shared_ptr<Consumer> alive = consumer.lock()) alive->commit(commit);
  });
}

}  // namespace millrace::kinesis
