#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "millrace/stage/batch.h"

namespace millrace::stage {

/// The logic of a TestStream step. A runner plays each event once all that came of the one before is done.
struct TestStreamScript {
  /// One of: a bundle of elements, a new watermark, or a move of the clock.
  struct Event {
    std::function<Batch()> elements{};
    std::optional<Timestamp> watermark{};
    Duration clock_advance{};
  };

  std::vector<Event> events;
};

}  // namespace millrace::stage
