#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "millrace/base/mutex.h"

namespace millrace::messages {

/// Keeps what has been made for each key, for as long as it lives. Every worker asks it about every message, so a key
/// that was asked for lately is found without the lock. Thread-safe.
template <class Plan>
class PlanCache {
 public:
  /// `make` is called without the lock, since it may wait for a registry. If two threads call it, one result is kept.
  template <class Make>
  const Plan& find_or_make(std::string_view key, const Make& make) {
    std::atomic<const Entry*>& recent = recent_[std::hash<std::string_view>()(key) % recent_.size()];
    const Entry* entry = recent.load(std::memory_order_acquire);
    if (entry != nullptr && entry->first == key) return entry->second;
    entry = find(key);
    if (entry == nullptr) entry = add(key, make());
    recent.store(entry, std::memory_order_release);
    return entry->second;
  }

 private:
  using Entry = std::pair<const std::string, Plan>;

  const Entry* find(std::string_view key) {
    const detail::Lock lock(mutex_);
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &*found;
  }

  const Entry* add(std::string_view key, const Plan& plan) {
    const detail::Lock lock(mutex_);
    return &*entries_.try_emplace(std::string(key), plan).first;
  }

  detail::Mutex mutex_;
  std::map<std::string, Plan, std::less<>> entries_ MILLRACE_GUARDED_BY(mutex_);
  std::array<std::atomic<const Entry*>, 256> recent_{};
};

}  // namespace millrace::messages
