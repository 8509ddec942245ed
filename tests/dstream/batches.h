#pragma once

#include <vector>

#include "millrace/base/mutex.h"
#include "support/pipelines.h"

namespace millrace::test {

inline constexpr Duration kBatch{20};

/// What `foreach_rdd` saw of a stream.
template <class T>
class Batches {
 public:
  explicit Batches(const DStream<T>& stream) {
    stream.foreach_rdd([this](const Rdd<T>& rdd) {
      const detail::Lock lock(mutex_);
      seen_.push_back(rdd);
    });
  }

  std::vector<Rdd<T>> all() const {
    const detail::Lock lock(mutex_);
    return seen_;
  }

  /// Waits for them, and sorts each.
  std::vector<std::vector<T>> first(std::size_t count) const {
    eventually([&] { return all().size() >= count; });
    std::vector<std::vector<T>> batches;
    for (const Rdd<T>& rdd : all()) batches.push_back(sorted(rdd.collect()));
    batches.resize(count);
    return batches;
  }

 private:
  mutable detail::Mutex mutex_;
  std::vector<Rdd<T>> seen_ MILLRACE_GUARDED_BY(mutex_);
};

/// Starts a context, and stops it before the `Batches` that were declared earlier go.
class Running {
 public:
  explicit Running(StreamingContext& ssc) : ssc_(ssc) { ssc.start(); }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    ssc_.result().cancel();
    EXPECT_NO_THROW(ssc_.await_termination());
  }

 private:
  StreamingContext& ssc_;
};

}  // namespace millrace::test
