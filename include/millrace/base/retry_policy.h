#pragma once

#include <limits>

#include "millrace/base/time.h"

namespace millrace {

/// Says how often, and for how long, work is tried again after it fails. Retries end at whichever limit comes first.
struct RetryPolicy {
  static constexpr int kNoLimit = std::numeric_limits<int>::max();

  int attempts = 5;           ///< The first attempt counts too.
  Duration first_delay{100};  ///< Each later delay is about twice as long as the one before.
  Duration longest_delay{10'000};
  Duration give_up_after = Duration::max();  ///< No attempt is planned once failures have gone on for this long.
};

}  // namespace millrace
