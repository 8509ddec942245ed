#pragma once

#include <memory>

#include "millrace/base/time.h"
#include "millrace/graph/checkpoint_info.h"
#include "millrace/sdk/watermark_estimator.h"
#include "millrace/transforms/window.h"

namespace millrace {

/// The end of the batch that holds `time`, among batches of this length that are aligned with the epoch.
Timestamp batch_end(Timestamp time, Duration interval);

/// Windows that are those batches, with one pane each.
WindowInto<FixedWindows> IntoBatches(Duration interval, SourceLine line = SourceLine::current());

/// Decides which micro-batch a source's element belongs to. It is a `SmoothClock` that does not go back
/// between runs either. Copies are the same clock. Thread-safe.
class BatchClock {
 public:
  explicit BatchClock(Duration interval);

  Duration interval() const;
  Timestamp now() const;

  /// Its first reading in this process.
  Timestamp start() const;

  /// Whether the job is ending, so that the present batch has been closed.
  bool is_closed() const;

  /// For a time that an earlier run is known to have reached.
  void raise_to(Timestamp time) const;

  /// Notes a stretch of time that never passed, since the system's clock was stepped over it between two runs.
  void skip(Timestamp from, Timestamp to) const;

  /// The end of that stretch for a time within it, where no batch runs; otherwise the time itself.
  Timestamp unless_skipped(Timestamp time) const;

  /// The batch that a source's present turn reads for.
  struct Turn {
    Timestamp batch_end;
    Duration time_left;  ///< Until then.
    bool is_open;        ///< Otherwise the job is ending, and the source must emit nothing more.
  };

  /// A source calls this first in each turn, which moves its watermark, and so its elements' timestamps, to the
  /// present. The first last turn closes the present batch early for every source, so that no later run adds to it.
  Turn begin_turn(ManualWatermark& watermark, const CheckpointInfo& run) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace millrace
