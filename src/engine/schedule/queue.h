#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "engine/lanes/lane.h"
#include "engine/lanes/queued_batch.h"
#include "fs/spill_file.h"
#include "millrace/stage/batch.h"

namespace millrace::engine {

/// A control message: nothing earlier than `time` follows on `port`.
struct WatermarkMessage {
  std::size_t port = 0;
  Timestamp time{};
};

/// What all of a job's queues share.
struct QueueTotals {
  std::size_t bytes = 0;
  std::size_t bytes_in_memory = 0;
  std::uint64_t durable_checkpoint = 0;
};

/// Data and control messages in one order, so that a control message takes effect after the data sent before it.
/// Not thread-safe.
class Queue {
 public:
  Queue(std::size_t ports, QueueTotals& totals) : port_watermarks_(ports, kMinTimestamp), totals_(&totals) {}

  void push(QueuedBatch parcel);
  void push(WatermarkMessage message) { messages_.emplace_back(message); }
  void push_front(QueuedBatch parcel);

  /// Applies the control messages at the head.
  void apply_control_messages();

  /// Whether there is a parcel that may be taken.
  bool has_data_at_head() const { return head() != nullptr && !awaits_checkpoint(); }
  bool awaits_checkpoint() const { return head() != nullptr && head()->checkpoint > totals_->durable_checkpoint; }
  bool has_parcel_for(std::uint64_t checkpoint) const { return newest_checkpoint_ == checkpoint; }

  /// For a resumed job, whose watermark must not start again from nothing.
  void raise_watermark(Timestamp time);

  /// Writes every parcel to disk, and appends where, in order.
  void store_all(SpillWriter& file, std::vector<Extent>& into);

  /// Removes the parcel at the head or, if it is in memory and larger, its first `most_rows`.
  QueuedBatch take(std::size_t most_rows);

  /// No element that is yet to be taken is earlier than this.
  Timestamp watermark() const;

  bool has_ports() const { return !port_watermarks_.empty(); }
  std::size_t rows() const { return rows_; }
  std::size_t bytes() const { return bytes_; }
  std::size_t length() const { return messages_.size(); }

 private:
  const QueuedBatch* head() const { return messages_.empty() ? nullptr : std::get_if<QueuedBatch>(&messages_.front()); }
  void count_in(const QueuedBatch& parcel);
  void count_out(const QueuedBatch& parcel);

  std::deque<std::variant<QueuedBatch, WatermarkMessage>> messages_;
  std::vector<Timestamp> port_watermarks_;
  std::multiset<Timestamp> holds_;
  std::size_t rows_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t newest_checkpoint_ = 0;
  QueueTotals* totals_;
};

}  // namespace millrace::engine
