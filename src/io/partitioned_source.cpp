#include "millrace/io/partitioned_source.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "millrace/base/clock.h"

namespace millrace {
namespace {

using Progress = PartStatus::Progress;

/// A record that is further than this ahead of its neighbours, beyond `max_out_of_order`, moves the watermark only
/// once another follows it.
constexpr Duration kFarAhead = std::chrono::minutes(1);

/// The later of the two clocks, since after a step either may be the one that producers agree with.
Timestamp clock_for_records() { return std::max(wall_time(), system_time()); }

}  // namespace

std::optional<std::string> PartitionedSource::Settings::fault() const {
  if (max_out_of_order < Duration(0)) return "max_out_of_order cannot be negative";
  if (idle_after && *idle_after <= Duration(0)) return "idle_after must be positive";
  if (poll_interval <= Duration(0)) return "the interval must be positive";
  return std::nullopt;
}

void PartitionedSource::note_time(Timestamp time) {
  const detail::Lock lock(mutex_);
  latest_ = std::max(latest_, time);
}

Timestamp PartitionedSource::latest_time() {
  const detail::Lock lock(mutex_);
  return latest_;
}

Duration PartitionedSource::time_watched(std::optional<Instant>& last, Instant now) const {
  const Duration longest = 2 * settings_.poll_interval + std::chrono::seconds(1);
  const Duration elapsed = std::chrono::floor<Duration>(now - last.value_or(now));
  // Only whole milliseconds are taken off, so that frequent turns add up to the time that has passed.
  last = last.value_or(now) + elapsed;
  return std::clamp(elapsed, Duration(0), longest);
}

Timestamp PartitionedSource::exchange_hold(std::size_t reader, std::optional<Timestamp> hold, Timestamp latest,
                                           Timestamp clock) {
  const detail::Lock lock(mutex_);
  const Instant now = std::chrono::steady_clock::now();
  const Duration elapsed = time_watched(latest_at_, now);
  readers_[reader].hold = hold;
  latest_ = std::max(latest_, latest);
  if (hold) return *hold;

  // A reader that holds nothing keeps pace with the slowest that does, so that it can still hold a part that it gets
  // later. On a cluster, a reader that has not run here for a while has moved to another process.
  const Duration moved_after = 10 * std::max(settings_.poll_interval, Duration(1'000));
  std::optional<Timestamp> slowest;
  for (const auto& [number, other] : readers_) {
    const bool has_moved = !settings_.has_all_readers && now - other.last_turn_at.value_or(now) > moved_after;
    if (other.hold && !has_moved) slowest = std::min(slowest.value_or(kMaxTimestamp), *other.hold);
  }
  if (slowest) return *slowest;

  // Every part here is idle, so time goes on from the latest record at the clock's pace, and its windows close.
  const bool goes_on = settings_.idle_after || !settings_.has_all_readers;
  if (goes_on && latest_ != kMinTimestamp) latest_ = std::max(latest_, std::min(latest_ + elapsed, clock));
  return latest_;
}

ReaderTurn::ReaderTurn(PartitionedSource& source, std::size_t reader, YieldSignal& yield)
    : source_(source), reader_(reader), yield_(yield) {}

// With very many parts, getting ready can use up a whole turn, and the work itself must still have most of the time.
PartitionedSource::Instant ReaderTurn::may_yield_at() {
  if (!may_yield_at_) {
    const auto now = std::chrono::steady_clock::now();
    may_yield_at_ = now + 4 * (now - started_at_);
  }
  return *may_yield_at_;
}

bool ReaderTurn::is_over() {
  const PartitionedSource::Instant earliest = may_yield_at();
  return yield_.is_raised() && (yield_.is_spent() || std::chrono::steady_clock::now() >= earliest);
}

bool ReaderTurn::read(std::span<Part* const> parts) {
  // Parts that are this close count as level, since changing parts at every record would cost more than it gains.
  constexpr Duration kLevel = std::chrono::seconds(1);
  const PartitionedSource::Settings& settings = source_.settings();
  clock_ = clock_for_records();

  using Place = std::pair<Timestamp, std::size_t>;
  const auto place_of = [&](std::size_t index) -> Place {
    if (!settings.reads_in_step) return {kMinTimestamp, index};
    return {std::max(parts[index]->time().confirmed, parts[index]->status().reached), index};
  };
  std::vector<Place> places;
  places.reserve(parts.size());
  for (std::size_t index = 0; index < parts.size(); ++index) places.push_back(place_of(index));
  std::priority_queue waiting(std::greater<>(), std::move(places));

  while (!waiting.empty()) {
    const std::size_t index = waiting.top().second;
    waiting.pop();
    PartReading reading(parts[index]->time(), yield_);
    reading.max_out_of_order_ = settings.max_out_of_order;
    reading.clock_ = clock_;
    reading.may_yield_at_ = may_yield_at();
    if (settings.reads_in_step && !waiting.empty()) reading.until_ = waiting.top().first + kLevel;
    const bool has_more = parts[index]->read(reading);
    has_more_ = reading.must_yield() || (has_more && !settings.reads_in_step);
    if (has_more_) return true;
    if (has_more) waiting.push(place_of(index));
  }
  return false;
}

bool ReaderTurn::is_idle(const PartTime& time, const PartStatus& status) const {
  const std::optional<Duration>& idle_after = source_.settings().idle_after;
  return idle_after && status.progress == Progress::kCaughtUp && !status.is_stamped_by_server &&
         time.quiet_for >= *idle_after;
}

Timestamp ReaderTurn::time_of(const PartTime& time, const PartStatus& status, Timestamp watermark,
                              Timestamp latest) const {
  const Timestamp clock = status.clock.value_or(clock_);
  const Timestamp certain = std::max(time.certain(clock), status.reached);
  if (status.progress != Progress::kCaughtUp && status.progress != Progress::kEnded) return certain;

  // No record is at hand to confirm the newest one, so it counts if it is near its neighbours. A part's first record
  // has those of the other parts, and the source's very first has none to wait for once its part is idle.
  const Timestamp newest = time.unconfirmed(clock);
  const Timestamp neighbour = certain == kMinTimestamp ? latest : std::max(certain, watermark);
  const bool is_near = newest <= neighbour + source_.settings().max_out_of_order + kFarAhead;
  const bool is_alone = neighbour == kMinTimestamp && is_idle(time, status);
  return is_near || is_alone ? std::max(certain, newest) : certain;
}

void ReaderTurn::finish(std::span<Part* const> parts, ManualWatermark& watermark,
                        std::optional<Timestamp> new_parts_start_at) {
  const Duration max_out_of_order = source_.settings().max_out_of_order;
  clock_ = clock_for_records();
  // After a restart, the saved watermark is all that is known of the parts that have ended.
  const Timestamp start = watermark.current();
  const Timestamp reached = start == kMinTimestamp ? start : start + max_out_of_order;
  const Timestamp latest_before = std::max(source_.latest_time(), reached);

  Timestamp latest = latest_before;
  std::optional<Timestamp> hold;
  Part* slowest = nullptr;
  for (Part* part : parts) {
    const PartStatus status = part->status();
    const Timestamp time = time_of(part->time(), status, reached, latest_before);
    latest = std::max(latest, time);
    if (status.progress == Progress::kEnded || is_idle(part->time(), status) || (hold && *hold <= time)) continue;
    hold = time;
    slowest = part;
  }

  Timestamp time = source_.exchange_hold(reader_, hold, latest, clock_);
  if (new_parts_start_at) time = std::min(hold.value_or(kMaxTimestamp), *new_parts_start_at);
  watermark.advance_to(time - max_out_of_order);
  count_quiet_and_report(parts, {slowest, slowest != nullptr ? explain_hold(*slowest) : "", watermark.current()});
}

void ReaderTurn::finish(std::span<Part* const> parts) { count_quiet_and_report(parts, {}); }

std::string ReaderTurn::explain_hold(Part& part) const {
  const PartStatus status = part.status();
  if (status.progress != Progress::kCaughtUp || status.is_stamped_by_server) return "";
  const bool is_ahead = part.time().ahead_last > status.clock.value_or(clock_);
  const std::string reason = is_ahead ? "its newest record is ahead of the clock" : "it is quiet";
  return source_.settings().idle_after ? reason : reason + ". " + source_.settings().advice;
}

// Quiet time is counted after the watermark has moved, so that a part is read once more before it first counts as idle.
void ReaderTurn::count_quiet_and_report(std::span<Part* const> parts, const Holder& holder) {
  constexpr std::chrono::milliseconds kBusyReportInterval{200};
  constexpr std::size_t kMostReported = 1'000;

  detail::Lock lock(source_.mutex_);
  PartitionedSource::Reader& reader = source_.readers_[reader_];
  const auto now = std::chrono::steady_clock::now();
  const Duration elapsed = source_.time_watched(reader.last_turn_at, now);
  // A reader that is about to sleep always reports, since the page would otherwise show its last but one turn.
  const bool reports = !has_more_ || !reader.reported_at || now - *reader.reported_at >= kBusyReportInterval;
  if (reports) reader.reported_at = now;
  lock.unlock();

  std::vector<PartReport> report;
  for (Part* part : parts) {
    const PartStatus status = part->status();
    Duration& quiet_for = part->time().quiet_for;
    if (status.progress == Progress::kBehind) quiet_for = {};
    // A part that was read in this turn was not quiet since the last.
    if (status.progress == Progress::kCaughtUp) quiet_for += quiet_for == Duration(0) ? Duration(1) : elapsed;

    const bool holds = part == holder.part;
    if (!reports || status.progress == Progress::kEnded || (report.size() >= kMostReported && !holds)) continue;
    report.push_back({part->name(), status.time_behind, status.records_behind, status.bytes_behind});
    if (!holds) continue;
    report.back().holds_watermark_at = holder.watermark;
    report.back().reason = holder.reason;
  }
  if (reports) report_parts(reader_, std::move(report));
}

Signal ReaderSignals::of(std::size_t reader) {
  const detail::Lock lock(mutex_);
  return signals_[reader];
}

void ReaderSignals::notify_all() {
  // A signal takes the scheduler's lock, so ours is let go first.
  detail::Lock lock(mutex_);
  const std::map<std::size_t, Signal> signals = signals_;
  lock.unlock();
  for (const auto& [reader, signal] : signals) signal.notify();
}

}  // namespace millrace
