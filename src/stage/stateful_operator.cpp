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

bool StateCursor::drop_if_late() const {
  if (stamp->time >= watermark) return false;
  host->count_late(step, 1);
  return true;
}

bool StatefulOperator::enter_row(std::size_t row) {
  const Timestamp watermark = host().key_watermark();
  if (cursor_.layout->windowing.has_expired(stamp().window, watermark)) {
    host().count_late(step().id, 1);
    return false;
  }
  const KeyState key = host().key_state(row);
  cursor_.entry = static_cast<UserStateEntry*>(key.entry);
  cursor_.state = &cursor_.entry->open(stamp().window, watermark);
  cursor_.stamp = &stamp();
  cursor_.takes_timers = true;
  cursor_.watermark = std::max(watermark, key.known_watermark);
  return true;
}

void StatefulOperator::enter_time(Timestamp time) { set_stamp({.time = time, .window = stamp().window}); }

void StatefulOperator::erase_expired(Timestamp event_time) {
  cursor_.event_time = event_time;
  for (ExpiringMember* member : cursor_.expiring) member->erase_expired();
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
  cursor_.watermark = host().key_watermark();
  cursor_.stamp = &stamp();
  cursor_.entry->wake_windows(
      cursor_.watermark, host().processing_time(),
      [this, &key](const Window& window, WindowState& state) { return wake_window(key.key, window, state); });
}

/// Returns whether the window is to be forgotten.
bool StatefulOperator::wake_window(std::string_view key, const Window& window, WindowState& state) {
  is_expiring_ = cursor_.layout->windowing.has_expired(window, cursor_.watermark);
  const bool calls_back = is_expiring_ && cursor_.layout->has_expiry_callback;
  if (!state.timers && !calls_back) return is_expiring_ || state.empty();

  cursor_.state = &state;
  if (stamp().window != window) set_stamp({.window = window});
  if (state.timers) fire_timers(key);
  if (calls_back && !state.empty()) {
    enter_time(std::min(window.max_timestamp(), kEndOfGlobalWindow));
    cursor_.takes_timers = false;
    erase_expired(stamp().time);
    on_window_expiration(key);
    end_call();
  }
  return is_expiring_ || state.empty();
}

void StatefulOperator::fire_timers(std::string_view key) {
  const TimerSet& timers = *cursor_.state->timers;

  // Only as many fire as are set now, since one that sets itself again for no later would never let go.
  cursor_.takes_timers = true;
  for (std::size_t left = timers.count(TimeDomain::kProcessingTime);
       left > 0 && timers.schedule().processing_time <= host().processing_time(); --left) {
    fire_first(key, TimeDomain::kProcessingTime);
  }

  // An element's time may have been moved past its window's end, and it must not go with the state.
  process_waiting(key, is_expiring_ ? kNoTime : cursor_.watermark);
  fire_event_timers_before(key, cursor_.watermark);

  // The state is about to go, so a timer that would flush it fires early rather than never.
  cursor_.takes_timers = false;
  while (is_expiring_ && timers.count(TimeDomain::kProcessingTime) != 0) fire_first(key, TimeDomain::kProcessingTime);
}

void StatefulOperator::fire_event_timers_before(std::string_view key, Timestamp limit) {
  const TimerSet& timers = *cursor_.state->timers;
  const auto next_time = [&timers] {
    const TimerSet::Timer* first = timers.first(TimeDomain::kEventTime);
    return first != nullptr ? first->time : kNoTime;
  };
  if (next_time() >= limit) return;

  // A drain takes the watermark to the end of time, and a timer that keeps setting itself would follow it there.
  const bool is_unlimited = limit > kEndOfGlobalWindow;
  cursor_.takes_timers = !(is_unlimited && stamp().window.is_global() && host().is_draining());
  const Timestamp expiry = cursor_.layout->windowing.expiry(stamp().window);
  for (Timestamp next = next_time(); next < limit; next = next_time()) {
    // The same holds at the expiry, to which every later time is cut back.
    if (next == expiry) cursor_.takes_timers = false;
    fire_first(key, TimeDomain::kEventTime);
  }
}

void StatefulOperator::advance_to(std::string_view key, Timestamp time) {
  host().throw_if_stopped();
  fire_event_timers_before(key, std::min(time, cursor_.watermark));
  enter_time(time);
  cursor_.takes_timers = true;
  erase_expired(time);
}

void StatefulOperator::fire_first(std::string_view key, TimeDomain domain) {
  host().throw_if_stopped();
  TimerSet& timers = *cursor_.state->timers;
  const TimerSet::Timer timer = *timers.first(domain);
  timers.clear(domain, timer.family, timer.tag);
  enter_time(timer.output_time);
  if (!cursor_.expiring.empty()) {
    const bool is_event = domain == TimeDomain::kEventTime;
    erase_expired(is_event ? timer.time : std::min(cursor_.watermark, timers.schedule().event_time));
  }
  const DeclaredTimer& declared = cursor_.layout->timers[timer.family];
  if (declared.is_internal) {
    for (ExpiringMember* member : cursor_.expiring) member->plan_expiry();
  } else {
    on_timer(key, {declared.name, timer.tag, domain, timer.time});
  }
  end_call();
}

}  // namespace millrace::stage
