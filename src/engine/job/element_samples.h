#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "millrace/base/mutex.h"
#include "millrace/coders/print.h"
#include "millrace/graph/graph.h"
#include "millrace/stage/values.h"
#include "runner/job_status.h"

namespace millrace::engine {

/// Returns what `print` prints. A user's `operator<<` may throw, and watching a job must not fail it.
std::string print_for_status(const std::function<void(detail::Printer&)>& print);

/// Keeps one recent element of each collection, as text. It takes another only once the last has been reported.
/// Thread-safe.
class ElementSamples {
 public:
  explicit ElementSamples(const graph::Graph& graph)
      : graph_(graph), is_fresh_(graph.collections.size()), texts_(graph.collections.size()) {}

  void offer(graph::CollectionId collection, stage::Values& elements);

  /// Gives each step of `status` the sample of its first output.
  void report(runner::JobStatus& status);

 private:
  const graph::Graph& graph_;
  std::vector<std::atomic<bool>> is_fresh_;

  detail::Mutex mutex_;
  std::vector<std::string> texts_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::engine
