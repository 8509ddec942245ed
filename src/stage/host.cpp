#include "millrace/stage/host.h"

namespace millrace::stage {

// NOLINTNEXTLINE(bugprone-std-exception-baseclass): so that a user's `catch (const std::exception&)` lets it pass.
void Host::throw_aborted() { throw Aborted{}; }

}  // namespace millrace::stage
