#include "options/resources.h"

#include <algorithm>

#include "base/machine.h"

namespace millrace::detail {

std::size_t memory_limit_of(const PipelineOptions& options) {
  return options.memory_limit ? options.memory_limit->bytes : usable_memory() / 2;
}

std::size_t workers_of(const PipelineOptions& options) {
  if (options.workers) return *options.workers;
  // Each worker has a stack and some buffers however small its shares are, so a low limit cannot afford many.
  constexpr std::size_t kAlwaysAffordable = 4;
  return std::min(usable_cores(), std::max<std::size_t>(memory_limit_of(options) / MiB(2).bytes, kAlwaysAffordable));
}

}  // namespace millrace::detail
