#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "millrace/base/mutex.h"
#include "millrace/base/signal.h"
#include "millrace/io/part_time.h"
#include "millrace/metrics/metrics.h"
#include "millrace/sdk/watermark_estimator.h"
#include "millrace/stage/yield_signal.h"

// The building block of sources whose records come in several ordered parts: Kafka's partitions, Kinesis's shards and
// watched files. The parts are dealt among a fixed number of readers, and each reader is one restriction of a
// splittable DoFn, whose cursor holds a position and a `PartTime` for each of its parts. In each call the DoFn starts
// a `ReaderTurn`, which reads the parts, moves the watermark and reports to the status page.
//
// `ReadPartitioned` supplies the DoFn and the cursor too, and is the easier way to write a source.
namespace millrace {

/// What a source knows of a part, besides the times of its records.
struct PartStatus {
  /// Says whether a part has more to read.
  enum class Progress : std::uint8_t {
    kUnknown,   ///< The server has not answered lately, so silence shows nothing.
    kBehind,    ///< There are unread records, or there will be once a transaction commits.
    kCaughtUp,  ///< There is nothing to read at present.
    kEnded,     ///< There will be no more records, so it holds the watermark no longer.
  };

  Progress progress = Progress::kUnknown;

  /// A time that the part is known to have reached, whatever its records say. Where the server stamps the records, it
  /// is the server's time when it last had no more, so that silence moves the watermark.
  Timestamp reached = kMinTimestamp;
  bool is_stamped_by_server = false;

  /// The server's time as of the part's position, if it is a better judge of a timestamp than our own clock.
  std::optional<Timestamp> clock{};

  std::optional<Duration> time_behind{};
  std::optional<std::int64_t> records_behind{};
  std::optional<std::int64_t> bytes_behind{};
};

class ReaderTurn;

/// One stretch of reading one part. The part tells it of each record that it emits, and learns whether to go on.
class PartReading {
 public:
  /// Notes a record whose time comes from its producer or its contents, and returns whether to go on.
  [[nodiscard]] bool go_on_after(Timestamp time) { return go_on_after(time, clock_); }

  /// Does likewise for a record whose arrival time the server gives.
  [[nodiscard]] bool go_on_after(Timestamp time, Timestamp arrival) {
    time_.observe(time, arrival, max_out_of_order_);
    return go_on() && time_.confirmed <= until_;
  }

  /// Notes a record that the server or the clock has stamped, and returns whether to go on.
  [[nodiscard]] bool go_on() {
    time_.quiet_for = {};
    must_yield_ = yield_.is_raised() && (yield_.is_spent() || std::chrono::steady_clock::now() >= may_yield_at_);
    return !must_yield_;
  }

  /// Whether the turn is over. Otherwise a part was told to stop only because another is further behind.
  bool must_yield() const { return must_yield_; }

 private:
  friend class ReaderTurn;

  PartReading(PartTime& time, YieldSignal& yield) : time_(time), yield_(yield) {}

  PartTime& time_;
  YieldSignal& yield_;
  Duration max_out_of_order_{};
  Timestamp clock_{};
  Timestamp until_ = kMaxTimestamp;
  std::chrono::steady_clock::time_point may_yield_at_{};
  bool must_yield_ = false;
};

/// One part, as its reader sees it during a turn.
class Part {
 public:
  virtual ~Part() = default;

  virtual std::string name() const = 0;

  /// Returns the part's `PartTime`, which lives in the reader's cursor.
  virtual PartTime& time() = 0;

  /// Emits the records that are at hand, without waiting for any, and keeps the cursor up to date. It returns true if
  /// it stopped while there may be more.
  virtual bool read(PartReading& reading) = 0;

  virtual PartStatus status() const = 0;
};

/// What the readers of one source share within a process. Thread-safe.
class PartitionedSource {
 public:
  /// The rules by which all of a source's readers go.
  struct Settings {
    Duration max_out_of_order{};  ///< How far a record may be behind the latest of its own part.

    /// A part that has had nothing to read for this long stops holding the watermark. By default none ever does,
    /// since its producer may only be slow.
    std::optional<Duration> idle_after{};

    Duration poll_interval{1'000};  ///< The longest that a reader sleeps between its turns.

    /// Reads whichever part is furthest behind in event time. Otherwise the parts are read in the order given.
    bool reads_in_step = false;

    /// This is false on a cluster, where other readers may hold the watermark without this process knowing.
    bool has_all_readers = true;

    /// What a stall warning suggests for a quiet part.
    std::string advice = "To let time pass a quiet part, set idle_after; what it sends afterwards may then be late";

    /// Says why these settings are invalid, if they are.
    std::optional<std::string> fault() const;
  };

  explicit PartitionedSource(Settings settings) : settings_(std::move(settings)) {}

  const Settings& settings() const { return settings_; }

  /// Tells of a time that some part is known to have reached, such as one that another process reads.
  void note_time(Timestamp time);

  /// Returns the latest time that was noted, or that a part read in this process has reached.
  Timestamp latest_time();

 private:
  friend class ReaderTurn;
  using Instant = std::chrono::steady_clock::time_point;

  struct Reader {
    std::optional<Timestamp> hold{};  ///< The time of its slowest part, unless all are idle or have ended.
    std::optional<Instant> last_turn_at{};
    std::optional<Instant> reported_at{};
  };

  /// Returns the time since `last`, and sets that to `now`. A long gap means that the job was paused, and counts for
  /// little.
  Duration time_watched(std::optional<Instant>& last, Instant now) const;

  /// Records a reader's hold, and returns the time that its idle parts and its future parts are taken to have reached.
  Timestamp exchange_hold(std::size_t reader, std::optional<Timestamp> hold, Timestamp latest, Timestamp clock);

  const Settings settings_;
  detail::Mutex mutex_;
  std::map<std::size_t, Reader> readers_ MILLRACE_GUARDED_BY(mutex_);
  Timestamp latest_ MILLRACE_GUARDED_BY(mutex_) = kMinTimestamp;
  std::optional<Instant> latest_at_ MILLRACE_GUARDED_BY(mutex_);
};

/// One call of a reader's DoFn. It reads the reader's parts, moves the watermark and reports to the status page.
class ReaderTurn {
 public:
  ReaderTurn(PartitionedSource& source, std::size_t reader, YieldSignal& yield);

  /// Reads until no part has a record at hand, or else until the turn is over, when it returns true.
  bool read(std::span<Part* const> parts);

  /// Returns whether the turn is over, for a reader that has other work to do in it.
  bool is_over();

  /// Ends the turn: moves the watermark to the slowest part's time, less `max_out_of_order`, and reports the parts.
  /// Where the server stamps records, `new_parts_start_at` is the earliest time of a part that is not listed yet.
  void finish(std::span<Part* const> parts, ManualWatermark& watermark,
              std::optional<Timestamp> new_parts_start_at = std::nullopt);

  /// Ends a turn of a source whose timestamps do not come from its parts.
  void finish(std::span<Part* const> parts);

 private:
  struct Holder {
    const Part* part = nullptr;
    std::string reason{};
    Timestamp watermark{};
  };

  PartitionedSource::Instant may_yield_at();
  Timestamp time_of(const PartTime& time, const PartStatus& status, Timestamp watermark, Timestamp latest) const;
  bool is_idle(const PartTime& time, const PartStatus& status) const;
  std::string explain_hold(Part& part) const;
  void count_quiet_and_report(std::span<Part* const> parts, const Holder& holder);

  PartitionedSource& source_;
  std::size_t reader_;
  YieldSignal& yield_;
  Timestamp clock_{};
  bool has_more_ = false;
  PartitionedSource::Instant started_at_ = std::chrono::steady_clock::now();
  std::optional<PartitionedSource::Instant> may_yield_at_;
};

/// Wakes a source's readers when a background thread has news for them. Thread-safe.
class ReaderSignals {
 public:
  Signal of(std::size_t reader);
  void notify_all();

 private:
  detail::Mutex mutex_;
  std::map<std::size_t, Signal> signals_ MILLRACE_GUARDED_BY(mutex_);
};

/// The parts of a reader's turn, which it owns, in the form that `ReaderTurn` takes.
template <class ConcretePart>
class PartList {
 public:
  void add(ConcretePart part) { parts_.push_back(std::move(part)); }

  /// Adds `make(entry)` for each entry of a map, starting after `last_read` and going round, so that a backlog in one
  /// part starves no other.
  template <class Map, class Make>
  void add_in_turn(Map& entries, const typename Map::key_type& last_read, const Make& make) {
    const auto first = entries.upper_bound(last_read);
    for (auto each = first; each != entries.end(); ++each) add(make(*each));
    for (auto each = entries.begin(); each != first; ++each) add(make(*each));
  }

  std::size_t size() const { return parts_.size(); }
  auto begin() { return parts_.begin(); }
  auto end() { return parts_.end(); }

  /// The pointers are valid until the next part is added.
  std::vector<Part*> pointers() {
    std::vector<Part*> all;
    all.reserve(parts_.size());
    for (ConcretePart& part : parts_) all.push_back(&part);
    return all;
  }

 private:
  std::vector<ConcretePart> parts_;
};

}  // namespace millrace
