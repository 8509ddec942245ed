#include "millrace/stage/stateful_operator.h"

#include <algorithm>
#include <utility>

namespace millrace::stage {

void StateCursor::set_timer(std::size_t family, std::string tag, Timestamp time, const Timestamp* output_time) const {
  if (!takes_timers) return;
  const TimeDomain domain = layout->timers[family].domain;
  if (domain == TimeDomain::kEventTime) time = std::clamp(time, kMinTimestamp, layout->windowing.expiry(stamp->window));
  Timestamp output = domain == TimeDomain::kEventTime ? time : stamp->time;
  if (output_time != nullptr) output = *output_time;
  output = std::clamp(output, kMinTimestamp, std::min(stamp->window.max_timestamp(), kEndOfGlobalWindow));
  if (!state->timers) state->timers = std::make_unique<TimerSet>();
  state->timers->set(domain, {time, family, std::move(tag), output}, *entry);
}

void StateCursor::clear_timer(std::size_t family, const std::string& tag) const {
  if (state->timers) state->timers->clear(layout->timers[family].domain, family, tag);
}

Timestamp StateCursor::now(std::size_t family) const {
  return layout->timers[family].domain == TimeDomain::kEventTime ? stamp->time : host->processing_time();
}

bool StatefulOperator::enter_row(std::size_t row) {
  const Timestamp watermark = host().key_watermark();
  if (cursor_.layout->windowing.has_expired(stamp().window, watermark)) {
    host().count_late(step().id, 1);
    return false;
  }
  cursor_.entry = static_cast<UserStateEntry*>(host().key_state(row).entry);
  cursor_.state = &cursor_.entry->open(stamp().window, watermark);
  cursor_.stamp = &stamp();
  cursor_.takes_timers = true;
  return true;
}

void StatefulOperator::enter(const Window& window, WindowState& state, Timestamp time) {
  set_stamp({.time = time, .window = window});
  cursor_.state = &state;
  cursor_.stamp = &stamp();
}

void StatefulOperator::end_call() const {
  if (PageStore* pages = cursor_.entry->pages()) pages->end_call();
}

void StatefulOperator::leave_row() {
  end_call();
  if (cursor_.state->empty()) cursor_.entry->erase(stamp().window);
}

void StatefulOperator::wake(KeyState key) {
  cursor_.entry = static_cast<UserStateEntry*>(key.entry);
  cursor_.entry->wake_windows(
      host().key_watermark(), host().processing_time(),
      [this, &key](const Window& window, WindowState& state) { return wake_window(key.key, window, state); });
}

/// Returns whether the window is to be forgotten.
bool StatefulOperator::wake_window(std::string_view key, const Window& window, WindowState& state) {
  const bool is_expiring = cursor_.layout->windowing.has_expired(window, host().key_watermark());
  fire_timers(key, window, state, is_expiring);
  if (is_expiring && cursor_.layout->has_expiry_callback && !state.empty()) {
    enter(window, state, std::min(window.max_timestamp(), kEndOfGlobalWindow));
    cursor_.takes_timers = false;
    on_window_expiration(key);
    end_call();
  }
  return is_expiring || state.empty();
}

void StatefulOperator::fire_timers(std::string_view key, const Window& window, WindowState& state, bool is_expiring) {
  if (!state.timers) return;
  const TimerSet& timers = *state.timers;

  // Only as many fire as are set now, since one that sets itself again for no later would never let go.
  cursor_.takes_timers = true;
  for (std::size_t left = timers.count(TimeDomain::kProcessingTime);
       left > 0 && timers.schedule().processing_time <= host().processing_time(); --left) {
    fire_first(key, window, state, TimeDomain::kProcessingTime);
  }

  // A drain takes the watermark to the end of time, and a timer that keeps setting itself would follow it there.
  cursor_.takes_timers = !(is_expiring && window.is_global() && host().is_draining());
  const Timestamp expiry = cursor_.layout->windowing.expiry(window);
  for (Timestamp next = timers.schedule().event_time; next < host().key_watermark();
       next = timers.schedule().event_time) {
    // The same holds at the expiry, to which every later time is cut back.
    if (next == expiry) cursor_.takes_timers = false;
    fire_first(key, window, state, TimeDomain::kEventTime);
  }

  // The state is about to go, so a timer that would flush it fires early rather than never.
  cursor_.takes_timers = false;
  while (is_expiring && timers.count(TimeDomain::kProcessingTime) != 0)
    fire_first(key, window, state, TimeDomain::kProcessingTime);
}

void StatefulOperator::fire_first(std::string_view key, const Window& window, WindowState& state, TimeDomain domain) {
  host().throw_if_stopped();
  const TimerSet::Timer timer = *state.timers->first(domain);
  state.timers->clear(domain, timer.family, timer.tag);
  enter(window, state, timer.output_time);
  on_timer(key, {cursor_.layout->timers[timer.family].name, timer.tag, domain, timer.time});
  end_call();
}

}  // namespace millrace::stage
