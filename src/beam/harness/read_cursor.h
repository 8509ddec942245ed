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

  /// Returns false if the next element is now another bundle's. One that is in several windows is not `divisible`.
  bool claim_next(bool is_divisible = true);

  /// No split is taken after this.
  void finish();

  /// The element in hand, counting from 0; once finished, how many there were.
  std::int64_t index() const;

  struct Split {
    std::int64_t first_residual = 0;
    bool gives_up_elements = false;  ///< Otherwise an earlier split has given up all from `first_residual` on.

    /// It is set if the split falls inside the element in hand, of whose rest this much should then be kept.
    std::optional<double> kept_of_element{};
  };

  /// Gives up the elements that lie beyond the desired split, if there is one. `fraction_done` is how far the element
  /// in hand has come, and is given only if that can be cut.
  std::optional<Split> split(const fn_api::ProcessBundleSplitRequest::DesiredSplit& desired,
                             std::optional<double> fraction_done = std::nullopt);

 private:
  mutable detail::Mutex mutex_;
  std::int64_t index_ MILLRACE_GUARDED_BY(mutex_) = -1;
  std::int64_t stop_ MILLRACE_GUARDED_BY(mutex_) = INT64_MAX;
  bool is_divisible_ MILLRACE_GUARDED_BY(mutex_) = false;  // It describes the element in hand, if there is one.
};

}  // namespace millrace::harness
