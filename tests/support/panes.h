#pragma once

#include <ostream>
#include <tuple>

#include "support/pipelines.h"

namespace millrace::test {

/// All that can be seen of one firing of a grouping of numbers.
struct SeenPane {
  int key = 0;
  Number start = 0;
  Number end = 0;
  Number index = 0;
  Number on_time_index = 0;
  Pane::Timing timing = Pane::Timing::kUnknown;
  bool is_last = false;
  Number time = 0;
  std::vector<Number> values{};  ///< Sorted.

  friend auto operator<=>(const SeenPane&, const SeenPane&) = default;
  friend std::ostream& operator<<(std::ostream& out, const SeenPane& pane) { return out << detail::printed(pane); }
};

template <class Values>
SeenPane see_pane(const KV<int, Values>& group, Timestamp time, const Window& window, const Pane& pane) {
  EXPECT_EQ(pane.is_first, pane.index == 0);
  return {group.key,
          milliseconds_of(window.start),
          milliseconds_of(window.end),
          pane.index,
          pane.on_time_index,
          pane.timing,
          pane.is_last,
          milliseconds_of(time),
          sorted(std::vector<Number>(group.value.begin(), group.value.end()))};
}

}  // namespace millrace::test
