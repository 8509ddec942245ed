#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/stage/user_state.h"

namespace millrace {

/// The timer that `on_timer` is called for.
struct FiredTimer {
  std::string_view name;
  std::string_view tag;  ///< Empty, unless it is one of a family.
  TimeDomain domain;
  Timestamp time;  ///< What it was set to.

  /// Whether it is this member of the `State`, or one of this family.
  template <class Timer>
  bool is(const Timer& timer) const {
    return name == timer.name();
  }
};

namespace stage {

/// A member of a `State` whose contents have a time to live.
class ExpiringMember {
 public:
  virtual ~ExpiringMember() = default;

  /// Called before each of the DoFn's calls, so that none sees what has expired.
  virtual void erase_expired() = 0;

  /// Called after an internal timer has fired, to set the member's own for what is left.
  virtual void plan_expiry() = 0;
};

/// What the members of a DoFn's `State` act on during one call.
struct StateCursor {
  void set_timer(std::size_t family, std::string tag, Timestamp time, const Timestamp* output_time) const;
  void clear_timer(std::size_t family, const std::string& tag) const;

  /// The time from which a relative timer counts.
  Timestamp now(std::size_t family) const;

  /// Counts the present element as dropped if it is behind the watermark, and returns whether it is.
  bool drop_if_late() const;

  const StateLayout* layout = nullptr;
  Host* host = nullptr;
  graph::StepId step = 0;
  UserStateEntry* entry = nullptr;
  WindowState* state = nullptr;
  const Stamp* stamp = nullptr;
  bool takes_timers = true;
  Timestamp watermark = kMinTimestamp;

  /// How far the key has come in event time. It is behind the watermark while earlier timers and elements are due.
  Timestamp event_time = kMinTimestamp;
  std::vector<ExpiringMember*> expiring{};
};

/// The untyped half of a stateful DoFn: which state each call sees, and when timers fire and windows expire.
class StatefulOperator : public KeyedOperator {
 public:
  explicit StatefulOperator(StepContext context) : KeyedOperator(std::move(context)) {}

  void wake(KeyState state) final;

 protected:
  StateCursor& cursor() { return cursor_; }

  /// Points the cursor at a row's state, and returns false if the row is too late to have any.
  bool enter_row(std::size_t row);
  void leave_row();

  /// Prepares the call for the present row. That is apart from `enter_row`, since a row may only be put aside.
  void begin_call() {
    if (!cursor_.expiring.empty()) erase_expired(std::min(stamp().time, cursor_.watermark));
  }
  void end_call() const;

  virtual void on_timer(std::string_view key, const FiredTimer& timer) = 0;
  virtual void on_window_expiration(std::string_view key) = 0;

  /// For a step that takes elements in time order: processes those before a time. It is called before the window's
  /// event timers fire, and calls `advance_to` before each element.
  virtual void process_waiting(std::string_view, Timestamp) {}

  /// Fires the event timers before `time`, and prepares a call for an element at that time.
  void advance_to(std::string_view key, Timestamp time);

 private:
  bool keeps_output_stamps() const final { return true; }
  bool wake_window(std::string_view key, const Window& window, WindowState& state);
  void enter_time(Timestamp time);
  void erase_expired(Timestamp event_time);
  void fire_timers(std::string_view key);
  void fire_event_timers_before(std::string_view key, Timestamp limit);
  void fire_first(std::string_view key, TimeDomain domain);

  StateCursor cursor_;
  bool is_expiring_ = false;  // The window that is being woken has expired.
};

}  // namespace stage
}  // namespace millrace
