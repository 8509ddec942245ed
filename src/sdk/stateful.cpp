#include "millrace/sdk/stateful.h"

#include <algorithm>

namespace millrace::detail {

void check_state_layout(const graph::Builder& builder, const stage::StateLayout& layout, bool has_on_timer) {
  if (layout.windowing.is_merging()) {
    builder.refuse("state cannot be kept in windows that merge; group first, or use other windows and timers");
  }
  const bool has_own_timers = !std::ranges::all_of(layout.timers, &stage::DeclaredTimer::is_internal);
  if (has_own_timers && !has_on_timer) builder.refuse("State has a timer, but the DoFn has no on_timer");
}

}  // namespace millrace::detail
