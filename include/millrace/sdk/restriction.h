#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

namespace millrace {

/// The positions from `begin` up to `end`.
struct OffsetRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  /// Pieces of `size` positions, or larger ones if there would be more than 16,384 of them.
  std::vector<OffsetRange> split(std::int64_t size) const;

  friend bool operator==(const OffsetRange&, const OffsetRange&) = default;
};

/// What a splittable DoFn's `process` returns, if anything.
class Continuation {
 public:
  static Continuation done() { return Continuation(false); }

  /// Call it again, later and perhaps on another worker, for the positions after the last one claimed.
  static Continuation resume() { return Continuation(true); }

  bool should_resume() const { return should_resume_; }

 private:
  explicit Continuation(bool should_resume) : should_resume_(should_resume) {}
  bool should_resume_;
};

/// Tracks how much of an `OffsetRange` a splittable DoFn has done. A tracker for another kind of restriction needs
/// the same `Restriction`, constructor, `checkpoint` and `finish`.
class OffsetTracker {
 public:
  using Restriction = OffsetRange;

  /// While `yield_requested` is set, the runner wants the call to end soon.
  OffsetTracker(const OffsetRange& range, const std::atomic<bool>& yield_requested)
      : range_(range), yield_requested_(yield_requested), next_(range.begin) {}

  const OffsetRange& restriction() const { return range_; }

  /// Call it before the output for a position, with positions that rise. On false, return at once: the position is past
  /// the end, or is now another call's.
  [[nodiscard]] bool try_claim(std::int64_t position) {
    if (position < next_ || position >= range_.end || yield_requested_.load(std::memory_order_relaxed)) {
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

 private:
  bool claim_slowly(std::int64_t position);

  OffsetRange range_;
  const std::atomic<bool>& yield_requested_;
  std::int64_t next_;
  std::optional<OffsetRange> residual_;
};

}  // namespace millrace
