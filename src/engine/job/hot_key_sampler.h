#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/schedule/job_clock.h"
#include "millrace/base/mutex.h"
#include "millrace/stage/keyed.h"
#include "runner/job_status.h"

namespace millrace::engine {

/// Finds the keys that have a large share of a keyed stage's recent input. Thread-safe.
///
/// It takes one row at random from each `stride` rows. Whenever the sample is full, it forgets half of it and doubles
/// the stride. So the number of rows that it looks at grows only with the logarithm of the rate, and most batches cost
/// one random number. It starts a new sample every half minute, and reports on the last two.
class alignas(64) HotKeySampler {
 public:
  /// Unless it `keeps_text`, it holds nothing of a key but its hash.
  HotKeySampler(const stage::KeyCodec& keys, bool keeps_text) : keys_(keys), keeps_text_(keeps_text) {}

  /// `random` is the calling thread's own.
  void sample(stage::Values& pairs, std::minstd_rand& random) {
    const std::size_t row = random() & (stride_.load(std::memory_order_relaxed) - 1);
    if (row < pairs.size()) sample_from(row, pairs, random);
  }

  /// Returns the few hottest keys, hottest first.
  std::vector<runner::HotKey> report(SteadyTime now);

 private:
  struct Key {
    std::size_t rows = 0;
    std::string text{};
  };

  struct Sample {
    std::unordered_map<std::uint64_t, Key> by_hash{};
    std::size_t rows = 0;
    std::size_t stride = 1;  ///< It is a power of two, and says how many rows of the input each row here stands for.
  };

  void sample_from(std::size_t first_row, stage::Values& pairs, std::minstd_rand& random);
  void take(const void* pair) MILLRACE_REQUIRES(mutex_);
  void forget_half(std::minstd_rand& random) MILLRACE_REQUIRES(mutex_);
  std::vector<runner::HotKey> find_hottest() const MILLRACE_REQUIRES(mutex_);

  const stage::KeyCodec& keys_;
  const bool keeps_text_;
  std::atomic<std::size_t> stride_ = 1;  // It follows that of `present_`, for reading without the lock.

  detail::Mutex mutex_;
  Sample present_ MILLRACE_GUARDED_BY(mutex_);
  Sample former_ MILLRACE_GUARDED_BY(mutex_);
  SteadyTime began_at_ MILLRACE_GUARDED_BY(mutex_) = std::chrono::steady_clock::now();
};

}  // namespace millrace::engine
