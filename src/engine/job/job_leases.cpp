#include "engine/job/job_leases.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "checkpoint/folder_lease.h"

namespace millrace::engine {

JobLeases::JobLeases(const JobSpec& spec, Interruptions& interruptions)
    : interruptions_(interruptions), leases_(spec.graph().leases) {
  const std::string& folder = spec.options().checkpoint_dir;
  try {
    if (!leases_.empty() || folder.empty() || !file_system_for(folder)->needs_leases()) return;
  } catch (const std::invalid_argument& error) {
    throw PipelineError({.cause = error.what()});
  }
  leases_.push_back(std::make_shared<checkpoint::FolderLease>(folder));
}

bool JobLeases::acquire() {
  for (const std::shared_ptr<graph::Lease>& lease : leases_) {
    if (auto* const contested = dynamic_cast<graph::ContestedLease*>(lease.get()))
      contested->on_standby([is_standby = is_standby_] { *is_standby = true; });
  }
  try {
    const StoreWatchdog::Watch watch(interruptions_.store_watchdog());
    const bool has_all =
        std::ranges::all_of(leases_, [this](const auto& lease) { return lease->acquire(interruptions_.ending()); });
    *is_standby_ = false;
    return has_all;
  } catch (const Interrupted&) {
    if (!interruptions_.ending().stop_requested()) throw;
    return false;
  }
}

void JobLeases::confirm() const {
  for (const auto& lease : leases_) lease->confirm(interruptions_.ending());
}

}  // namespace millrace::engine
