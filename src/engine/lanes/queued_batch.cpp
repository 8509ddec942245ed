#include "engine/lanes/queued_batch.h"

#include <utility>

#include "state/batch_codec.h"

namespace millrace::engine {

QueuedBatch QueuedBatch::of(stage::Batch&& batch) {
  QueuedBatch queued{.rows = batch.size(), .bytes = sizeof batch + batch.bytes()};
  queued.batch = std::make_unique<stage::Batch>(std::exchange(batch, stage::Batch(batch.values.type())));
  return queued;
}

stage::Batch QueuedBatch::unpack(const detail::ElementType& type) const {
  return batch ? std::move(*batch) : state::load_batch(stored, type);
}

const Extent& QueuedBatch::store(SpillWriter& file) {
  if (!stored.allocation) stored = state::store_batch(*batch, file);
  return stored;
}

QueuedBatch QueuedBatch::with_rows(stage::Batch&& other) const {
  QueuedBatch queued = of(std::move(other));
  queued.watermark = watermark;
  queued.source_epoch = source_epoch;
  queued.checkpoint = checkpoint;
  queued.origin = origin;
  queued.is_savable = is_savable;
  return queued;
}

}  // namespace millrace::engine
