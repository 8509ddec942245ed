#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "engine/lanes/lane.h"
#include "fs/spill_file.h"
#include "millrace/stage/batch.h"

namespace millrace::engine {

/// Counts a job's checkpoints, or the pauses that stand in for them if it takes none. Epoch n ends with checkpoint n.
using Epoch = std::uint64_t;

/// A batch between stages, in memory or on disk.
struct QueuedBatch {
  /// Leaves `batch` empty.
  static QueuedBatch of(stage::Batch&& batch);

  /// Moves the batch out, or reads it back.
  stage::Batch unpack(const detail::ElementType& type) const;

  /// Writes it to disk if it is not there, and returns where.
  const Extent& store(SpillWriter& file);

  /// Other rows that travel as this batch does.
  QueuedBatch with_rows(stage::Batch&& other) const;

  std::unique_ptr<stage::Batch> batch{};
  Extent stored{};
  std::size_t rows = 0;
  std::size_t bytes = 0;  ///< What it takes in memory, even while it is not there.

  /// The watermark that came before it. The stage's watermark does not pass this until the batch has been processed.
  Timestamp watermark = kMinTimestamp;

  /// The epoch in which a source emitted what these rows were made from. It is 0 if that was in an earlier run.
  Epoch source_epoch = 0;

  /// For stable input, the checkpoint that must be durable before it is taken.
  std::uint64_t checkpoint = 0;

  Origin origin = kRestoredOrigin;

  /// If a checkpoint cannot hold it, the checkpoint waits until it has been processed.
  bool is_savable = true;
};

}  // namespace millrace::engine
