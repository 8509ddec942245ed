#pragma once

#include <cstdint>
#include <utility>

#include "millrace/graph/trigger.h"

// A trigger says when a grouping emits a pane of a window. Each has `.or_finally(until)`.
namespace millrace {

/// Says when a grouping emits a pane of a window. `AfterWatermark` and the other triggers are all of this type.
using Trigger = graph::Trigger;

/// Fires when the watermark passes the window, and again for late elements.
struct DefaultTrigger : Trigger {};

/// Fires only when the window expires.
struct Never : Trigger {
  Never() : Trigger{Kind::kNever} {}
};

/// Fires once, when the watermark passes the window. Early and late firings each repeat.
struct AfterWatermark : Trigger {
  AfterWatermark() : Trigger{Kind::kAfterWatermark, {Never()}} {}

  /// Also fires by `early`, again and again, until the watermark passes the window.
  [[nodiscard]] AfterWatermark with_early_firings(Trigger early) const {
    AfterWatermark copy = *this;
    copy.children.front() = std::move(early);
    return copy;
  }

  /// Also fires by `late`, again and again, for elements that come after that.
  [[nodiscard]] AfterWatermark with_late_firings(Trigger late) const {
    AfterWatermark copy = *this;
    copy.children = {children.front(), std::move(late)};
    return copy;
  }
};

/// Fires once the pane has at least this many elements.
struct AfterCount : Trigger {
  explicit AfterCount(std::int64_t elements) : Trigger{.kind = Kind::kAfterCount, .count = elements} {}
};

/// Fires once this much processing time has passed since the pane's first element.
struct AfterProcessingTime : Trigger {
  explicit AfterProcessingTime(Duration wait = {}) : Trigger{.kind = Kind::kAfterProcessingTime, .delay = wait} {}

  /// Rounds that time up to a multiple of `period` since the epoch.
  [[nodiscard]] AfterProcessingTime aligned_to(Duration period) const {
    AfterProcessingTime copy = *this;
    copy.alignment = period;
    return copy;
  }
};

/// Starts `trigger` afresh whenever it finishes.
struct Repeatedly : Trigger {
  explicit Repeatedly(Trigger trigger) : Trigger{Kind::kRepeatedly, {std::move(trigger)}} {}
};

// These are functions, since a constructor would take a trigger of its own kind for a copy.

/// Runs each trigger in turn, as the one before finishes.
template <class... Triggers>
Trigger AfterEach(const Triggers&... triggers) {
  return {Trigger::Kind::kAfterEach, {triggers...}};
}

/// Fires once, when any of the triggers is ready.
template <class... Triggers>
Trigger AfterFirst(const Triggers&... triggers) {
  return {Trigger::Kind::kAfterFirst, {triggers...}};
}

/// Fires once, when all of the triggers are ready.
template <class... Triggers>
Trigger AfterAll(const Triggers&... triggers) {
  return {Trigger::Kind::kAfterAll, {triggers...}};
}

/// This is another way to write `trigger.or_finally(until)`.
inline Trigger OrFinally(const Trigger& trigger, Trigger until) { return trigger.or_finally(std::move(until)); }

}  // namespace millrace
