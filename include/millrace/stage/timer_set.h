#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "millrace/stage/keyed.h"

namespace millrace {

/// Says whether time goes by the elements' timestamps and the watermark, or by the clock.
enum class TimeDomain : std::uint8_t { kEventTime, kProcessingTime };

namespace stage {

/// A timer or a family of timers, as a DoFn's `State` declares it.
struct DeclaredTimer {
  std::string name;
  TimeDomain domain;
  bool is_internal = false;  ///< It only wakes the key, and `on_timer` is not called for it.
};

/// The timers of one key and window.
class TimerSet {
 public:
  struct Timer {
    Timestamp time;
    std::size_t family;
    std::string tag;
    Timestamp output_time;

    friend auto operator<=>(const Timer&, const Timer&) = default;
  };

  using Families = std::span<const DeclaredTimer>;

  /// Several timers, which are indexed by name and by time. They are either in memory or in pages.
  class Indexed {
   public:
    virtual ~Indexed() = default;

    /// No timer of its family has its tag. Returns whether the timers must now go to pages.
    virtual bool add(TimeDomain domain, Timer timer, KeyEntry& entry) = 0;
    virtual void clear(TimeDomain domain, std::size_t family, const std::string& tag) = 0;
    virtual std::size_t count(TimeDomain domain) const = 0;
    virtual const Timer* first(TimeDomain domain) const = 0;
    virtual Timestamp hold() const = 0;
    virtual std::size_t bytes() const = 0;
    virtual void encode(Families families, Encoder& out) const = 0;

    /// Moves the timers to a form that has room for another, or returns null if this one has.
    virtual std::unique_ptr<Indexed> make_room(KeyEntry&) { return nullptr; }

    /// Moves the timers to pages, or returns null if they are there already.
    virtual std::unique_ptr<Indexed> to_pages(KeyEntry&) { return nullptr; }
    virtual void page_out(PageOut) {}
    virtual void visit_pages(const PageVisitor&) const {}
  };

  /// Reads what `encode` wrote. Returns null if that was nothing but its end.
  static std::unique_ptr<TimerSet> decode(Families families, KeyEntry& entry, Decoder& in);

  /// `timers` may be null.
  static void encode(const TimerSet* timers, Families families, Encoder& out);

  /// Replaces the timer of that family and tag. `entry` is the one that the set is part of.
  void set(TimeDomain domain, Timer timer, KeyEntry& entry);
  void clear(TimeDomain domain, std::size_t family, const std::string& tag);

  bool empty() const {
    return !only_ && (!several_ || count(TimeDomain::kEventTime) + count(TimeDomain::kProcessingTime) == 0);
  }
  std::size_t count(TimeDomain domain) const;

  /// The earliest, or null.
  const Timer* first(TimeDomain domain) const;

  Schedule schedule() const;
  std::size_t bytes() const;
  void page_out(PageOut reason, KeyEntry& entry);
  void visit_pages(const PageVisitor& visit) const;

 private:
  /// As `set`, for a timer that is new. Returns whether the timers must now go to pages.
  bool add(TimeDomain domain, Timer timer, KeyEntry& entry);
  void move_to_pages(KeyEntry& entry);

  // Most keys never have two timers at once, and so need no indexes. At most one of these is set.
  std::optional<Timer> only_;
  TimeDomain only_domain_ = TimeDomain::kEventTime;
  std::unique_ptr<Indexed> several_;
};

}  // namespace stage
}  // namespace millrace
