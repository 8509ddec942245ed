#pragma once

#include <cstdint>
#include <optional>

#include "beam/portable/beam.h"
#include "millrace/base/mutex.h"

namespace millrace::harness {

/// How far a bundle has read its input, and where a split has told it to stop. Thread-safe.
class ReadCursor {
 public:
  void reset();

  /// Returns false if the next element is now another bundle's.
  bool claim_next();

  /// No split is taken after this.
  void finish();

  /// The element in hand, counting from 0; once finished, how many there were.
  std::int64_t index() const;

  /// Returns the first element that it gives up, if any.
  std::optional<std::int64_t> split(const fn_api::ProcessBundleSplitRequest::DesiredSplit& desired);

 private:
  mutable detail::Mutex mutex_;
  std::int64_t index_ MILLRACE_GUARDED_BY(mutex_) = -1;
  std::int64_t stop_ MILLRACE_GUARDED_BY(mutex_) = INT64_MAX;
};

}  // namespace millrace::harness
