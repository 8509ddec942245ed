#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/schedule/scheduler.h"
#include "runner/callbacks.h"

namespace millrace::engine {

/// What sources want done once their output has been delivered: see `BundleFinalizer::after_delivery`. Thread-safe.
class Deliveries {
 public:
  struct Awaited {
    StageId source;
    std::uint64_t checkpoint;  ///< That holds the output; 0 in a job that takes none.
    std::optional<Timestamp> through;
    std::function<void()> finalize;
  };

  explicit Deliveries(const Plan& plan);

  void add(Awaited awaited);
  bool empty() const;

  /// While the job is paused for `checkpoint`: what may run once that is durable.
  runner::Callbacks take_delivered(Scheduler& scheduler, std::uint64_t checkpoint);

  /// Once the job is complete.
  runner::Callbacks take_all();

 private:
  const Plan& plan_;
  std::vector<std::uint64_t> publishers_after_;  // By stage, on its longest path. Each waits for one more checkpoint.
  mutable std::mutex mutex_;
  std::vector<Awaited> awaited_;
};

}  // namespace millrace::engine
