#include "beam/harness/finalizations.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace millrace::harness {

bool Finalizations::add(const std::string& instruction, const std::string& descriptor, runner::Callbacks callbacks) {
  // A runner may never ask for some, and finalizing is only best effort.
  constexpr std::size_t kMostUnfinalized = 10'000;
  const auto waits = [&descriptor](const Ended& other) {
    return other.descriptor == descriptor && !other.callbacks.empty();
  };
  if (callbacks.empty() && !(rounds_ > 0 && std::ranges::any_of(bundles_, waits))) return false;
  bundles_.push_back({instruction, descriptor, std::move(callbacks), ++clock_});
  if (bundles_.size() > kMostUnfinalized) bundles_.pop_front();
  return true;
}

runner::Callbacks Finalizations::take(const std::string& instruction) {
  const auto found = std::ranges::find(bundles_, instruction, &Ended::instruction);
  if (found == bundles_.end()) return {};
  found->finalized_at = ++clock_;
  runner::Callbacks due;
  for (Ended& each : bundles_) {
    if (each.descriptor == found->descriptor && each.finalized_at < found->ended_at) {
      each.finalized_at = clock_;
      ++each.rounds_passed;
    }
    if (each.finalized_at != UINT64_MAX && each.rounds_passed >= rounds_)
      std::ranges::move(std::exchange(each.callbacks, {}), std::back_inserter(due));
  }
  std::erase_if(bundles_, [](const Ended& each) { return each.callbacks.empty() && each.finalized_at != UINT64_MAX; });
  return due;
}

}  // namespace millrace::harness
