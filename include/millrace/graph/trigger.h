#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "millrace/base/time.h"

namespace millrace::graph {

/// When a grouping emits a window's pane. `transforms/triggers.h` builds these.
struct Trigger {
  enum class Kind : std::uint8_t {
    kDefault,
    kAfterWatermark,  ///< Its children are the early firings and, if any, the late ones.
    kAfterCount,
    kAfterProcessingTime,
    kRepeatedly,
    kAfterEach,
    kAfterFirst,
    kAfterAll,
    kOrFinally,
    kNever,
  };

  Kind kind = Kind::kDefault;
  std::vector<Trigger> children{};
  std::int64_t count = 0;
  Duration delay{};
  Duration alignment{};  ///< Zero for none.

  /// This trigger, until `until` fires one last time.
  [[nodiscard]] Trigger or_finally(Trigger until) const;

  /// Whether it can stop firing before its window expires, which would lose what comes later.
  bool may_finish() const;

  /// Whether it can fire before the watermark passes the window.
  bool may_fire_early() const;

  /// Whether it must see each element, so that combining ahead of it would change when it fires.
  bool counts_elements() const;

  /// The trigger that passes this one's panes through a later grouping without delay.
  Trigger continuation() const;

  /// Empty if it is well formed.
  std::string fault() const;

  std::string describe() const;
};

}  // namespace millrace::graph
