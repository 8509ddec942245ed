#pragma once

#include <vector>

#include "millrace/base/mutex.h"
#include "support/pipelines.h"

namespace millrace::test {

/// What a running job has produced so far.
template <class T>
class Inbox {
 public:
  auto sink() {
    return Callback([this](const T& element) {
      const detail::Lock lock(mutex_);
      elements_.push_back(element);
    });
  }

  /// Returns them sorted.
  std::vector<T> await(std::size_t count) {
    eventually([&] { return size() >= count; });
    return sorted(contents());
  }

  /// In the order in which they came.
  std::vector<T> contents() {
    const detail::Lock lock(mutex_);
    return elements_;
  }

  std::size_t size() {
    const detail::Lock lock(mutex_);
    return elements_.size();
  }

 private:
  detail::Mutex mutex_;
  std::vector<T> elements_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::test
