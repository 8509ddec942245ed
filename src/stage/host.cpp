#include "millrace/stage/host.h"

#include <algorithm>
#include <thread>

namespace millrace::stage {

// NOLINTNEXTLINE(bugprone-std-exception-baseclass): so that a user's `catch (const std::exception&)` lets it pass.
void Host::throw_aborted() { throw Aborted{}; }

void Host::sleep_for(Duration delay) const {
  constexpr Duration kSlice{10};
  for (; delay > Duration(0); delay -= kSlice) {
    throw_if_stopped();
    std::this_thread::sleep_for(std::min(delay, kSlice));
  }
}

}  // namespace millrace::stage
