#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "millrace/stage/user_state.h"

namespace millrace {

/// The timer that `on_timer` is called for.
struct FiredTimer {
  std::string_view name;
  std::string_view tag;  ///< Empty, unless it is one of a family.
  TimeDomain domain;
  Timestamp time;  ///< What it was set to.

  template <class Timer>
  bool is(const Timer& timer) const {
    return name == timer.name();
  }
};

namespace stage {

/// What the members of a DoFn's `State` act on during one call.
struct StateCursor {
  void set_timer(std::size_t family, std::string tag, Timestamp time, const Timestamp* output_time) const;
  void clear_timer(std::size_t family, const std::string& tag) const;

  /// The time from which a relative timer counts.
  Timestamp now(std::size_t family) const;

  const StateLayout* layout = nullptr;
  const Host* host = nullptr;
  UserStateEntry* entry = nullptr;
  WindowState* state = nullptr;
  const Stamp* stamp = nullptr;
  bool takes_timers = true;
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

  virtual void on_timer(std::string_view key, const FiredTimer& timer) = 0;
  virtual void on_window_expiration(std::string_view key) = 0;

 private:
  bool keeps_output_stamps() const final { return true; }
  bool wake_window(std::string_view key, const Window& window, WindowState& state);
  void end_call() const;
  void enter(const Window& window, WindowState& state, Timestamp time);
  void fire_timers(std::string_view key, const Window& window, WindowState& state, bool is_expiring);
  void fire_first(std::string_view key, const Window& window, WindowState& state, TimeDomain domain);

  StateCursor cursor_;
};

}  // namespace stage
}  // namespace millrace
