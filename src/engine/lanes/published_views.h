#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "millrace/base/mutex.h"
#include "state/view_assembly.h"

namespace millrace::engine {

/// One view step's finished views, as its readers see them. Every reader asks for each of its batches, so each thread
/// has a cache of its own, and a hit touches no memory that another thread writes. Thread-safe.
class PublishedViews {
 public:
  PublishedViews(const stage::ViewLogic& logic, std::size_t workers);

  void publish(const Window& window, std::shared_ptr<const state::FinishedView> view);

  /// Drops the views of the windows that end before `time`.
  void forget_before(Timestamp time);

  /// Every window that this has passed is ready, and is empty unless it has been published.
  void advance_watermark(Timestamp time);

  bool is_ready(const Window& window) const;
  std::shared_ptr<const void> contents(const Window& window) const;

 private:
  /// Exactly one of the two is set.
  struct Cached {
    std::shared_ptr<const void> resident{};
    std::shared_ptr<const stage::StoredView> stored{};
  };

  struct alignas(64) ThreadCache {
    detail::Mutex mutex;
    std::map<Window, Cached> contents MILLRACE_GUARDED_BY(mutex);
  };

  Cached look_up(const Window& window) const;
  void clear_caches();

  const stage::ViewLogic& logic_;
  mutable std::vector<ThreadCache> caches_;  // A cache's mutex is taken before `mutex_`.
  mutable detail::Mutex mutex_;
  std::map<Window, std::shared_ptr<const state::FinishedView>> views_ MILLRACE_GUARDED_BY(mutex_);
  mutable std::shared_ptr<const void> empty_ MILLRACE_GUARDED_BY(mutex_);
  Timestamp watermark_ MILLRACE_GUARDED_BY(mutex_) = kMinTimestamp;
};

}  // namespace millrace::engine
