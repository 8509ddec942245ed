#pragma once

#include <memory>
#include <optional>

#include "connectors/kinesis/cursor.h"
#include "millrace/sdk/output.h"
#include "millrace/sdk/restriction.h"
#include "millrace/sdk/watermark_estimator.h"

namespace millrace::kinesis {

/// Performs one call of a reader. It emits what has been fetched for it, and arranges for the table to follow.
class ShardReader {
 public:
  /// A bounded read has no watermark.
  ShardReader(Source& source, CursorTracker<Cursor>& tracker, ManualWatermark* watermark, BundleFinalizer& finalizer,
              Output<Record>& out);

  Continuation run(const CheckpointInfo& checkpoints);

 private:
  class ShardPart;

  bool may_start(const ShardMap::Entry& entry) const;
  bool has_reached_limit() const;

  PartList<ShardPart> list_parts();
  PartStatus status_of(const ShardMap::Entry& entry, const Progress& progress) const;

  // These return whether the turn must end though there may be more.
  bool read_shard(const std::string& shard, Progress& progress, PartReading& reading);
  bool read_page(const std::string& shard, Progress& progress, std::unique_ptr<PageStore::Stored> stored,
                 PartReading& reading);
  Timestamp time_of(const Record& record) const;

  void commit_later(bool is_thorough, std::optional<Timestamp> batch_end);

  Source& source_;
  CursorTracker<Cursor>& tracker_;
  Cursor& cursor_;
  ManualWatermark* watermark_;
  BundleFinalizer& finalizer_;
  Output<Record>& out_;
  std::shared_ptr<Consumer> consumer_;
  Signal news_;
  std::shared_ptr<const ShardMap> shard_map_;
  Commit moved_;
  Progress not_started_;  // It stands for each shard that has no row in the table yet.
  bool is_in_touch_ = false;
  bool has_shards_to_read_ = false;
};

}  // namespace millrace::kinesis
