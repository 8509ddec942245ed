#include "millrace/transforms/matching_rules.h"

#include <fmt/format.h>

namespace millrace::detail {

void throw_too_many_partial_matches(std::size_t partials, std::size_t most_events) {
  throw FatalError(
      fmt::format("this key has {} partial matches, which hold more than {} events. Make the first condition stricter "
                  "or the time limit shorter, or raise the limit with FindMatches(...).with_limit(events)",
                  partials, most_events));
}

}  // namespace millrace::detail
