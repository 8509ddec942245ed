#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "engine/lanes/lane.h"
#include "fs/spill_file.h"
#include "millrace/stage/batch.h"

namespace millrace::engine {

/// A batch between stages, in memory or on disk.
struct QueuedBatch {
  /// Leaves `batch` empty.
  static QueuedBatch of(stage::Batch&& batch);

  /// Moves the batch out, or reads it back.
  stage::Batch unpack(const detail::ElementType& type) const;

  /// Writes it to disk if it is not there, and returns where.
  const Extent& store(SpillWriter& file);

  std::unique_ptr<stage::Batch> batch{};
  Extent stored{};
  std::size_t rows = 0;
  std::size_t bytes = 0;  ///< What it takes in memory, even while it is not there.
  std::optional<Timestamp> hold{};
  std::uint64_t checkpoint = 0;
  Origin origin = kRestoredOrigin;
};

}  // namespace millrace::engine
