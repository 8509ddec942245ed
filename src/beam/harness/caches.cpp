#include "beam/harness/caches.h"

#include <utility>

namespace millrace::harness {

std::optional<std::string> StateCache::find(const std::string& name) {
  const detail::Lock lock(mutex_);
  for (const Generation* generation : {&newer_, &older_}) {
    if (const auto found = generation->find(name); found != generation->end()) return found->second;
  }
  return std::nullopt;
}

void StateCache::put(const std::string& name, std::string state) {
  constexpr std::size_t kEntryOverhead = 128;
  const detail::Lock lock(mutex_);
  const auto [entry, is_new] = newer_.try_emplace(name);
  if (is_new) newer_bytes_ += kEntryOverhead + name.size();
  newer_bytes_ -= entry->second.size();
  newer_bytes_ += state.size();
  entry->second = std::move(state);
  if (2 * newer_bytes_ < capacity_) return;
  older_ = std::exchange(newer_, {});
  newer_bytes_ = 0;
}

void StateCache::clear() {
  const detail::Lock lock(mutex_);
  newer_.clear();
  older_.clear();
  newer_bytes_ = 0;
}

ViewCache::Contents ViewCache::get(std::size_t view, const std::string& version, const Window& window,
                                   const std::function<Contents()>& load) {
  constexpr std::size_t kMostWindows = 32;
  detail::Lock all(mutex_);
  View& held = views_[view];
  all.unlock();

  const detail::Lock lock(held.mutex);
  if (const auto found = held.windows.find({window, version}); found != held.windows.end()) return found->second;
  std::erase_if(held.windows, [&window](const auto& each) { return each.first.first == window; });
  if (held.windows.size() == kMostWindows) held.windows.erase(held.windows.begin());
  return held.windows[{window, version}] = load();
}

}  // namespace millrace::harness
