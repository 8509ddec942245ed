#include "state/view_memory.h"

#include <algorithm>
#include <utility>

#include "millrace/base/byte_size.h"
#include "millrace/base/log.h"

namespace millrace::state {

ViewMemory::Charge::~Charge() {
  if (memory_) set(0);
}

void ViewMemory::Charge::set(std::size_t bytes) {
  // Unsigned arithmetic makes this a subtraction if the charge has shrunk.
  const std::size_t change = bytes - std::exchange(bytes_, bytes);
  memory_->used_ += change;
  memory_->accounts_.at(step_).bytes += change;
}

ViewMemory::ViewMemory(std::size_t bytes, const graph::Graph& graph) : capacity_(bytes) {
  for (const graph::Step& step : graph.steps) {
    if (step.is<graph::View>()) accounts_[step.id].place = step.error("").details();
  }
}

std::size_t ViewMemory::buffer_bytes() const { return std::clamp<std::size_t>(share(4), KiB(64).bytes, MiB(32).bytes); }
std::size_t ViewMemory::directory_bytes() const { return std::max<std::size_t>(share(8), KiB(64).bytes); }
std::size_t ViewMemory::reader_bytes() const { return std::max<std::size_t>(capacity_ / 4, KiB(256).bytes); }

void ViewMemory::warn(graph::StepId step, std::string_view cause) {
  Account& account = accounts_.at(step);
  if (account.has_warned.exchange(true)) return;
  PipelineError::Details details = account.place;
  details.cause = cause;
  log(LogLevel::kWarning, PipelineError(std::move(details)).what());
}

}  // namespace millrace::state
