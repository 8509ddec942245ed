#pragma once

#include "millrace/base/time.h"
#include "millrace/stage/operator.h"

// A splittable DoFn that takes one of these is an unbounded source. Its watermark is a promise that nothing earlier
// will follow; it never goes back, and is saved with the restriction. `emit` stamps an element with the watermark, and
// `emit_at` with any time: an earlier one may be late.
namespace millrace {

/// The base of the parameters by which a splittable DoFn, as an unbounded source, keeps its watermark.
class WatermarkEstimator {
 public:
  WatermarkEstimator(const stage::Operator& step, Timestamp start) : step_(step), watermark_(start) {}

  Timestamp current() const { return watermark_; }

 protected:
  void raise_to(Timestamp time);
  const stage::Operator& step() const { return step_; }

 private:
  const stage::Operator& step_;
  Timestamp watermark_;
};

/// The source says where the watermark is.
class ManualWatermark : public WatermarkEstimator {
 public:
  using WatermarkEstimator::WatermarkEstimator;
  void advance_to(Timestamp time) { raise_to(time); }
  Timestamp finish() { return current(); }
};

/// The watermark follows the latest timestamp emitted, less a lag for disorder.
class MonotonicWatermark : public WatermarkEstimator {
 public:
  using WatermarkEstimator::WatermarkEstimator;

  /// Keeps the watermark this far behind the latest timestamp.
  void set_lag(Duration lag) { lag_ = lag; }

  Timestamp finish();

 private:
  Duration lag_{};
};

/// The watermark is the processing time at which each call starts.
class WallTimeWatermark : public WatermarkEstimator {
 public:
  WallTimeWatermark(const stage::Operator& step, Timestamp start);
  Timestamp finish() { return current(); }
};

}  // namespace millrace
