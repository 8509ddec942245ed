#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <optional>

#include "beam/portable/beam.h"
#include "beam/portable/monitoring.h"
#include "millrace/base/mutex.h"

namespace millrace::harness {

/// The restriction that a bundle is working on, as the threads that answer the runner see it. Thread-safe.
///
/// A tracker takes no lock for a claim, so no other thread can move its end. A thread that wants a cut makes the DoFn
/// yield instead, and waits. The bundle's own thread then cuts what is left, and goes on with the first half.
class ActiveRestriction {
 public:
  /// The two parts of the runner's element. The primary includes the work that is done already.
  struct Cut {
    fn_api::BundleApplication primary{};
    fn_api::DelayedBundleApplication residual{};
  };

  /// Setting `must_yield` makes the DoFn's next claim fail.
  explicit ActiveRestriction(std::atomic<bool>& must_yield) : must_yield_(must_yield) {}

  // The bundle's thread calls the next four.
  void begin(portable::WorkProgress progress, bool can_be_cut);
  void set_progress(portable::WorkProgress progress);
  void end();

  /// If a cut is wanted, has `cut` make it, with the fraction of the rest to keep. Returns whether one was wanted.
  bool answer_request(const std::function<std::optional<Cut>(double fraction)>& cut);

  /// There is none between two restrictions.
  std::optional<portable::WorkProgress> progress() const;

  /// How much of it is done, from 0 to 1, if it can be cut.
  std::optional<double> fraction_done_if_divisible() const;

  /// Returns nothing if the restriction cannot be cut, or ends first, or if its DoFn makes no claim within a second.
  /// One thread at a time may call it.
  std::optional<Cut> request_cut(double fraction);

 private:
  void close_request() MILLRACE_REQUIRES(mutex_);

  std::atomic<bool>& must_yield_;
  mutable detail::Mutex mutex_;
  std::condition_variable request_closed_;
  std::optional<portable::WorkProgress> progress_ MILLRACE_GUARDED_BY(mutex_);
  bool can_be_cut_ MILLRACE_GUARDED_BY(mutex_) = false;
  std::optional<double> wanted_fraction_ MILLRACE_GUARDED_BY(mutex_);
  std::optional<Cut> answer_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::harness
