#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "millrace/base/mutex.h"
#include "millrace/base/time.h"

// What a worker keeps from one bundle to the next. Both are thread-safe.
namespace millrace::harness {

/// Keys' encoded state. A name includes the runner's cache token, which changes when the state may have.
class StateCache {
 public:
  explicit StateCache(std::size_t capacity) : capacity_(capacity) {}

  std::optional<std::string> find(const std::string& name);
  void put(const std::string& name, std::string state);
  void clear();

 private:
  using Generation = std::unordered_map<std::string, std::string>;

  detail::Mutex mutex_;
  std::size_t capacity_;
  // When the newer fills half of the capacity, it becomes the older: what is in use stays, with no list to keep.
  Generation newer_ MILLRACE_GUARDED_BY(mutex_);
  Generation older_ MILLRACE_GUARDED_BY(mutex_);
  std::size_t newer_bytes_ MILLRACE_GUARDED_BY(mutex_) = 0;
};

/// Side inputs, held once however many bundles read them.
class ViewCache {
 public:
  using Contents = std::shared_ptr<const void>;

  /// Calls `load` unless it has that window of the view under the same `version`.
  Contents get(std::size_t view, const std::string& version, const Window& window,
               const std::function<Contents()>& load);

 private:
  struct View {
    detail::Mutex mutex;  // It is held while loading, so that others wait rather than load too.
    std::map<std::pair<Window, std::string>, Contents> windows MILLRACE_GUARDED_BY(mutex);
  };

  detail::Mutex mutex_;
  std::map<std::size_t, View> views_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::harness
