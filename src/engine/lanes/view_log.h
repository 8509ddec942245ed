#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "fs/spill_file.h"
#include "millrace/stage/batch.h"
#include "state/view_memory.h"

namespace millrace::engine {

/// The rows that a view was built from, which are what a checkpoint saves of it. They are joined into large segments,
/// each of which is one blob and comes back as one batch.
class ViewLog {
 public:
  struct Segment {
    bool is_stored() const { return bytes.empty(); }
    void store(SpillWriter& file);

    std::string bytes{};  ///< It is empty once the segment is on disk.
    Extent stored{};
    Timestamp last_window = kMinTimestamp;  ///< The last moment of the latest window that has rows in it.
  };

  ViewLog(const std::shared_ptr<state::ViewMemory>& memory, graph::StepId step);

  /// The rows are all in `window`.
  void add(const stage::Batch& batch, std::size_t first, std::size_t end, const Window& window, SpillWriter& file);

  /// Writes the rows that are in memory to disk.
  void flush(SpillWriter& file);

  /// Drops the segments whose windows all end before `time`.
  void forget_before(Timestamp time);

  /// Appends the segments that hold all rows so far, oldest first. It writes nothing, so some may need to be stored.
  void freeze(std::vector<std::shared_ptr<Segment>>& into);

 private:
  void end_segment();

  std::size_t segment_bytes_;
  std::deque<std::shared_ptr<Segment>> segments_;
  Segment tail_;
  std::size_t tail_weight_ = 0;           // About what its rows take when they are decoded.
  std::shared_ptr<Segment> frozen_tail_;  // A copy for checkpoints, until the tail changes.
  state::ViewMemory::Charge charge_;
};

}  // namespace millrace::engine
