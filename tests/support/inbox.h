#pragma once

#include <mutex>
#include <vector>

#include "support/pipelines.h"

namespace millrace::test {

/// What a running job has produced so far.
template <class T>
class Inbox {
 public:
  auto sink() {
    return Callback([this](const T& element) {
      const std::scoped_lock lock(mutex_);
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
    const std::scoped_lock lock(mutex_);
    return elements_;
  }

  std::size_t size() {
    const std::scoped_lock lock(mutex_);
    return elements_.size();
  }

 private:
  std::mutex mutex_;
  std::vector<T> elements_;
};

}  // namespace millrace::test
