#include "engine/lanes/published_views.h"

#include <atomic>
#include <utility>

namespace millrace::engine {
namespace {

/// Threads are numbered as they first read a view, so a job's workers have numbers that lie close together.
std::size_t number_of_reading_thread() {
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t number = threads++;
  return number;
}

/// The same object with a count of references of its own, so that copies of it do not contend with other threads'.
template <class T>
std::shared_ptr<const T> with_own_count(const std::shared_ptr<const T>& shared) {
  return {std::make_shared<std::shared_ptr<const T>>(shared), shared.get()};
}

}  // namespace

PublishedViews::PublishedViews(const stage::ViewLogic& logic, std::size_t workers) : logic_(logic), caches_(workers) {}

void PublishedViews::publish(const Window& window, std::shared_ptr<const state::FinishedView> view) {
  {
    const detail::Lock lock(mutex_);
    views_[window].swap(view);
  }
  clear_caches();
}

void PublishedViews::forget_before(Timestamp time) {
  // They are destroyed after the lock has been released.
  std::vector<std::shared_ptr<const state::FinishedView>> forgotten;
  {
    const detail::Lock lock(mutex_);
    while (!views_.empty() && views_.begin()->first.max_timestamp() < time)
      forgotten.push_back(std::move(views_.extract(views_.begin()).mapped()));
  }
  if (!forgotten.empty()) clear_caches();
}

void PublishedViews::clear_caches() {
  for (ThreadCache& cache : caches_) {
    const detail::Lock lock(cache.mutex);
    cache.contents.clear();
  }
}

void PublishedViews::advance_watermark(Timestamp time) {
  const detail::Lock lock(mutex_);
  watermark_ = time;
}

bool PublishedViews::is_ready(const Window& window) const {
  const detail::Lock lock(mutex_);
  return has_passed(watermark_, window) || views_.contains(window);
}

std::shared_ptr<const void> PublishedViews::contents(const Window& window) const {
  constexpr std::size_t kMostCachedWindows = 256;
  ThreadCache& cache = caches_[number_of_reading_thread() % caches_.size()];
  const detail::Lock lock(cache.mutex);
  auto found = cache.contents.find(window);
  if (found == cache.contents.end()) {
    if (cache.contents.size() == kMostCachedWindows) cache.contents.clear();
    found = cache.contents.emplace(window, look_up(window)).first;
  }
  const Cached& view = found->second;
  return view.stored ? logic_.open(view.stored) : view.resident;
}

PublishedViews::Cached PublishedViews::look_up(const Window& window) const {
  const detail::Lock lock(mutex_);
  if (const auto found = views_.find(window); found != views_.end()) {
    const state::FinishedView& view = *found->second;
    if (view.stored) return {.stored = with_own_count(view.stored)};
    return {.resident = with_own_count(view.resident)};
  }
  if (!empty_) empty_ = logic_.make_builder()->finish();
  return {.resident = with_own_count(empty_)};
}

}  // namespace millrace::engine
