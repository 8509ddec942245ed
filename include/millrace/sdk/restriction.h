#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "millrace/stage/host.h"

namespace millrace {

/// The positions from `begin` up to `end`.
struct OffsetRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  /// Pieces of `size` positions, or larger ones if there would be more than 16,384 of them.
  std::vector<OffsetRange> split(std::int64_t size) const;

  /// Two ranges, of which the first has about that fraction of the positions. Nothing if it is open-ended, or if either
  /// would be empty.
  std::optional<std::pair<OffsetRange, OffsetRange>> cut(double fraction) const;

  /// 0 if it is open-ended.
  double known_size() const {
    return end == INT64_MAX || end < begin ? 0 : static_cast<double>(end) - static_cast<double>(begin);
  }

  friend bool operator==(const OffsetRange&, const OffsetRange&) = default;
};

/// What a splittable DoFn's `process` returns, if anything.
class Continuation {
 public:
  /// Nothing is left to do, or a claim has failed.
  static Continuation done() { return {}; }

  /// Call it again, later and perhaps on another worker, for the rest of its restriction.
  static Continuation resume() { return resume_after({}); }

  /// Call it again for the rest of its restriction, once `delay` has passed.
  static Continuation resume_after(Duration delay) {
    Continuation next;
    next.resumption_ = {delay};
    return next;
  }

  /// Sooner, if the signal is notified, or has been since this call began.
  [[nodiscard]] Continuation or_when(Signal signal) const {
    Continuation next = *this;
    if (next.resumption_) next.resumption_->signal = std::move(signal);
    return next;
  }

  const std::optional<stage::Resumption>& resumption() const { return resumption_; }

 private:
  std::optional<stage::Resumption> resumption_;
};

/// Tracks how much of an `OffsetRange` a splittable DoFn has done. A tracker for another kind of restriction needs
/// the same `Restriction`, constructor, `checkpoint` and `finish`.
class OffsetTracker {
 public:
  using Restriction = OffsetRange;

  OffsetTracker(const OffsetRange& range, YieldSignal& yield) : range_(range), yield_(yield), next_(range.begin) {}

  const OffsetRange& restriction() const { return range_; }

  /// Call it before the output for a position, with positions that rise. On false, return at once: the position is past
  /// the end, or is now another call's.
  [[nodiscard]] bool try_claim(std::int64_t position) {
    if (position < next_ || position >= range_.end || yield_.is_raised()) {
      return claim_slowly(position);
    }
    next_ = position + 1;
    return true;
  }

  /// Says that nothing is left, though positions are: at the end of a file, say.
  void mark_done() { next_ = range_.end; }

  /// Gives up the positions that are not claimed.
  void checkpoint();

  /// What was given up, if anything. Throws if positions are left that were neither claimed nor given up.
  std::optional<OffsetRange> finish() const;

  /// For the job's progress, where the DoFn's `restriction_size` counts something other than positions.
  void note_work_done(std::int64_t amount) { noted_ = amount; }
  double work_done() const {
    return noted_ ? static_cast<double>(*noted_) : OffsetRange{range_.begin, next_}.known_size();
  }

 private:
  bool claim_slowly(std::int64_t position);

  OffsetRange range_;
  YieldSignal& yield_;
  std::int64_t next_;
  std::optional<OffsetRange> residual_;
  std::optional<std::int64_t> noted_;
};

/// Tracks a restriction that is a place to go on from, such as a cursor or a set of files seen. The DoFn keeps it up
/// to date with what it has emitted, and returns `Continuation::resume()` when it is asked to yield.
template <class Cursor>
class CursorTracker {
 public:
  using Restriction = Cursor;

  CursorTracker(Cursor& cursor, YieldSignal& yield) : cursor_(cursor), yield_(yield) {}

  Cursor& cursor() { return cursor_; }

  /// Ask after each element.
  bool should_yield() { return yield_.is_raised(); }
  YieldSignal& yield_signal() { return yield_; }

  /// For the job's progress: how much is done of the `restriction_size` that this call began with.
  void note_work_done(std::int64_t amount) { noted_ = amount; }
  double work_done() const { return static_cast<double>(noted_); }

  void checkpoint() { resumes_ = true; }
  std::optional<Cursor> finish() { return resumes_ ? std::optional<Cursor>(std::move(cursor_)) : std::nullopt; }

 private:
  Cursor& cursor_;
  YieldSignal& yield_;
  bool resumes_ = false;
  std::int64_t noted_ = 0;
};

}  // namespace millrace
