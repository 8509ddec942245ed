#pragma once

#include <cstddef>

#include "millrace/stage/keyed.h"

namespace millrace::stage {

/// Runs one batch through a keyed step, in the order that every runner keeps. First each of the batch's keys is woken
/// if it is due, so that its timers come before its later elements whichever the host got to first. Then the step takes
/// the rows, and then it finishes with each key.
///
/// `keys` lists the batch's keys, and may list one several times. It has:
///
///     std::size_t size();
///     bool is_open(std::size_t key);
///     Schedule open(std::size_t key);  // Makes its entry ready to change. Returns when it is to be woken.
///     KeyState state(std::size_t key);
///     void deliver();                  // Hands the rows to the step, once all keys are open.
///     void close(std::size_t key);
template <class Keys>
void drive_keyed_batch(KeyedOperator& step, const KeyedLogic& logic, Keys& keys) {
  // Without timers, waking only frees expired windows, which no element can reach.
  const bool has_timers = logic.has_timers();
  const Timestamp watermark = step.host().key_watermark();
  const Timestamp now = step.host().processing_time();
  for (std::size_t key = 0; key < keys.size(); ++key) {
    if (keys.is_open(key)) continue;
    const Schedule schedule = keys.open(key);
    if (has_timers && schedule.is_due(watermark, now)) step.wake(keys.state(key));
  }

  keys.deliver();

  for (std::size_t key = 0; key < keys.size(); ++key) {
    if (!keys.is_open(key)) continue;
    step.after_batch(keys.state(key));
    keys.close(key);
  }
}

}  // namespace millrace::stage
