#pragma once

#include <string>

#include "connectors/kafka/cursor.h"
#include "millrace/sdk/output.h"

namespace millrace::kafka {

/// What the partitions of one turn of a reader share.
struct Turn {
  const ReadOptions& options;
  Consumer& consumer;
  const Consumer::Metadata& metadata;
  Cursor& cursor;
  Timestamp watermark;
  Output<Record>& out;
  Record& spare;    ///< Its buffers are filled again for each record.
  Offsets moved{};  ///< The partitions whose offsets changed in this turn.
};

/// One partition, as a part of its source.
class PartitionPart final : public Part {
 public:
  PartitionPart(Turn& turn, const Partition& partition, Progress& progress)
      : turn_(turn), partition_(partition), progress_(progress) {}

  std::string name() const override;
  PartTime& time() override { return progress_.time; }
  bool read(PartReading& reading) override;
  PartStatus status() const override;

 private:
  bool is_stamped_by_broker() const;
  void note_time_reached();
  Timestamp time_of(const Record& record) const;

  Turn& turn_;
  const Partition& partition_;
  Progress& progress_;
  bool is_at_its_place_ = false;  // The feed has found the log as it was left.
};

}  // namespace millrace::kafka
