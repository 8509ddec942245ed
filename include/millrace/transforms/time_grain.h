#pragma once

#include <memory>

#include "millrace/graph/builder.h"

namespace millrace::detail {

/// How finely the steps after a batching step tell times apart. A batch has one timestamp, which its elements get when
/// it is taken apart again. That is harmless if they all lie in one slice of time that no later step divides, such as a
/// later `WindowInto`'s window. Copies share their value.
class TimeGrain {
 public:
  /// This grain suits a step whose batches need not keep times apart.
  TimeGrain() = default;

  /// Returns the grain of the step that is added next. The value is found as the pipeline is run, when all later steps
  /// are known.
  static TimeGrain after_next_step(graph::Builder& builder);

  /// Returns the length of a slice, or zero if no later step goes by time. Slices are aligned with the epoch.
  Duration length() const { return *length_; }

 private:
  std::shared_ptr<Duration> length_ = std::make_shared<Duration>();
};

}  // namespace millrace::detail
