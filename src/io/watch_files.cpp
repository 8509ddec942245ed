#include "io/watch_files.h"

#include <algorithm>
#include <memory>

#include "io/watch_look.h"
#include "io/watched_part.h"
#include "millrace/base/clock.h"
#include "millrace/base/mutex.h"
#include "millrace/base/retry.h"
#include "millrace/transforms/par_do.h"

namespace millrace::detail {
namespace {

PartitionedSource::Settings settings_for(const WatchOptions& options) {
  return {.max_out_of_order = options.max_out_of_order,
          .idle_after = options.idle_after,
          .poll_interval = options.interval,
          .reads_in_step = static_cast<bool>(options.time_of),
          .advice =
              "If files are complete when they appear, set files_arrive_whole. To let time pass a quiet file, "
              "set idle_after; lines that it gets afterwards may then be late"};
}

/// What lasts from one of a watcher's turns to the next within a process, whichever worker takes them.
class Watcher {
 public:
  Watcher(std::string pattern, TextFormat format, WatchOptions options)
      : pattern_(std::move(pattern)), format_(std::move(format)), options_(std::move(options)) {}

  Continuation take_turn(CursorTracker<WatchCursor>& tracker, ManualWatermark& watermark, bool is_last_turn,
                         Output<std::string>& out) {
    const detail::Lock lock(mutex_);
    WatchCursor& cursor = tracker.cursor();
    if (is_time_to_look(cursor) && !look(cursor)) return Continuation::resume_after(kSoon);
    if (!options_.time_of) {
      clock_.raise_to(watermark.current());
      watermark.advance_to(clock_.now());
    }

    ReaderTurn turn(source_, 0, tracker.yield_signal());
    WatchTurn shared{format_, options_, cursor, open_texts(), out};
    PartList<WatchedPart> list = parts_of(shared);
    const std::vector<Part*> parts = list.pointers();
    has_more_ = !sample_starts(list, turn) || turn.read(parts);
    if (options_.time_of) {
      source_.note_time(cursor.last_lines.confirmed);
      turn.finish(parts, watermark);
    } else {
      turn.finish(parts);
    }
    for (WatchedPart& part : list) part.warn_of_fragment(is_last_turn);

    if (shared.needs_look) next_look_at_ = {};
    if (has_more_) return Continuation::resume();
    open_texts().clear();
    return Continuation::resume_after(shared.needs_look ? std::min(kSoon, options_.interval) : options_.interval);
  }

 private:
  static constexpr Duration kSoon{20};

  /// Files with times of their own are looked at during a backlog too, since a quiet one may hold the watermark.
  bool is_time_to_look(const WatchCursor& cursor) const MILLRACE_REQUIRES(mutex_) {
    return !has_more_ || cursor.last_id == 0 || (options_.time_of && SteadyClock::now() >= next_look_at_);
  }

  bool look(WatchCursor& cursor) MILLRACE_REQUIRES(mutex_) {
    const SteadyClock::time_point start = SteadyClock::now();
    has_more_ = false;
    if (!look_at_files(pattern_, cursor)) return false;
    // However many files there are, looking takes only a small share of the time while there is a backlog.
    const SteadyClock::time_point end = SteadyClock::now();
    next_look_at_ = end + std::max<SteadyClock::duration>(options_.interval, 10 * (end - start));
    return true;
  }

  static PartList<WatchedPart> parts_of(WatchTurn& turn) {
    PartList<WatchedPart> parts;
    for (const std::string& path : turn.cursor.to_read) parts.add({turn, path, turn.cursor.files.at(path)});
    for (MissingFile& missing : turn.cursor.missing) {
      if (missing.is_expected_back() && missing.file.is_watched) parts.add({turn, missing.path, missing.file, true});
    }
    return parts;
  }

  /// Returns false if the turn is over first.
  bool sample_starts(PartList<WatchedPart>& parts, ReaderTurn& turn) const {
    if (!options_.time_of || parts.size() < 2) return true;
    for (WatchedPart& part : parts) {
      if (part.sample_start() && turn.is_over()) return false;
    }
    return true;
  }

  OpenTexts& open_texts() MILLRACE_REQUIRES(mutex_) {
    // An object that is being read holds megabytes of what comes next, and a file on a disk only a small buffer.
    if (!open_texts_) open_texts_.emplace(file_system_for(pattern_)->shows_unfinished_files() ? 64 : 8);
    return *open_texts_;
  }

  const std::string pattern_;
  const TextFormat format_;
  const WatchOptions options_;

  detail::Mutex mutex_;  // There is only one restriction, so nothing ever waits for this.
  PartitionedSource source_{settings_for(options_)};
  SmoothClock clock_;
  std::optional<OpenTexts> open_texts_ MILLRACE_GUARDED_BY(mutex_);
  SteadyClock::time_point next_look_at_ MILLRACE_GUARDED_BY(mutex_){};
  bool has_more_ MILLRACE_GUARDED_BY(mutex_) = false;
};

struct WatchFiles {
  static constexpr bool kPlacesItsErrors = true;

  static WatchCursor initial_restriction(const Bytes&) { return {}; }

  Continuation process(const Bytes&, CursorTracker<WatchCursor>& tracker, ManualWatermark& watermark,
                       const CheckpointInfo& run, Output<std::string>& out) const {
    return watcher->take_turn(tracker, watermark, run.is_last_turn, out);
  }

  std::shared_ptr<Watcher> watcher;
};

}  // namespace

PCollection<std::string> watch_files(const PCollection<Bytes>& impulse, const std::string& pattern,
                                     const TextFormat& format, const WatchOptions& options) {
  if (const std::optional<std::string> fault = settings_for(options).fault()) builder_of(impulse).refuse(*fault);
  builder_of(impulse).note_files_read(pattern);
  return impulse | named("Watch", ParDo(WatchFiles{std::make_shared<Watcher>(pattern, format, options)}));
}

}  // namespace millrace::detail
