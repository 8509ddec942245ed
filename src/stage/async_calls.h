#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "stage/async_dispatcher.h"

namespace millrace::stage {

/// Keeps the elements of an asynchronous step until their results have been emitted. One thread at a time uses it,
/// while its dispatcher makes the calls.
class AsyncCalls {
 public:
  using News = AsyncDispatcher::News;

  struct Results {
    Batch elements;
    std::vector<Answer> answers{};  ///< There is one for each row.
  };

  /// `wake` may be empty. It is called from another thread when there is news.
  AsyncCalls(const AsyncLogic& logic, std::function<void()> wake)
      : logic_(logic), dispatcher_(logic, std::move(wake)) {}

  void add(Batch batch);
  News take_news(Duration longest_wait) { return dispatcher_.take_news(longest_wait); }

  /// Forgets these calls, which must have been reported as answered.
  Results release(std::span<AsyncCall* const> answered);

  bool empty() const { return calls_.empty(); }

  /// Beyond the calls in flight there is room for as many again, which wait for their turn or for an earlier answer.
  bool is_full() const { return calls_.size() >= 2 * logic_.options().most_in_flight; }

  /// It is `kMaxTimestamp` if there are no elements.
  Timestamp earliest_time() const { return times_.empty() ? kMaxTimestamp : times_.begin()->first; }
  std::size_t bytes() const;

  /// Copies the elements, in the order in which they came.
  Batch copy_elements() const;

 private:
  const AsyncLogic& logic_;
  std::map<std::uint64_t, AsyncCall> calls_;
  std::map<Timestamp, std::size_t> times_;  // How many elements have each time.
  std::uint64_t next_number_ = 0;
  std::size_t bytes_per_element_ = 0;
  AsyncDispatcher dispatcher_;  // It is last, so that its thread ends before the calls do.
};

}  // namespace millrace::stage
