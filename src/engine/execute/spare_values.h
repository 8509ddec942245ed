#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "millrace/base/mutex.h"
#include "millrace/stage/values.h"

namespace millrace::engine {

/// Takes spent batches back to a step that refills its elements, so that their buffers are used again even if there is
/// a queue between. Thread-safe.
class SpareValues {
 public:
  explicit SpareValues(std::size_t most_bytes) : room_(most_bytes) {}

  /// Moves from `values`, which take at most `bytes`, if some step has asked for their type and there is room.
  void offer(stage::Values& values, std::size_t bytes);
  std::optional<stage::Values> take(const detail::ElementType& type);

 private:
  struct Spare {
    stage::Values values;
    std::size_t bytes;
  };

  std::atomic<bool> is_any_wanted_ = false;  // Most jobs want none, and then never take the lock.
  detail::Mutex mutex_;
  std::map<const detail::ElementType*, std::vector<Spare>> spares_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t room_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::engine
