#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "engine/lane.h"
#include "fs/spill_file.h"
#include "millrace/stage/batch.h"

namespace millrace::engine {

/// A batch between stages, in memory or on disk.
struct Parcel {
  /// Leaves `batch` empty.
  static Parcel of(stage::Batch&& batch);

  /// Moves the batch out, or reads it back.
  stage::Batch unpack(const detail::ElementType& type) const;

  /// Writes it to disk if it is not there, and returns where.
  const Extent& store(SpillWriter& file);

  std::unique_ptr<stage::Batch> batch{};
  Extent stored{};
  std::size_t rows = 0;
  std::size_t bytes = 0;  ///< In memory, even when it is not.

  /// Set on work that a stage hands back to itself, which the watermark has already passed in the queue.
  std::optional<Timestamp> hold{};

  /// For stable input, the checkpoint that must be durable before it is taken.
  std::uint64_t checkpoint = 0;

  Origin origin = kRestoredOrigin;
};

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

  void push(Parcel parcel);
  void push(WatermarkMessage message) { messages_.emplace_back(message); }
  void push_front(Parcel parcel);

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
  Parcel take(std::size_t most_rows);

  /// No element that is yet to be taken is earlier than this.
  Timestamp watermark() const;

  bool has_ports() const { return !port_watermarks_.empty(); }
  std::size_t rows() const { return rows_; }
  std::size_t bytes() const { return bytes_; }
  std::size_t length() const { return messages_.size(); }

 private:
  const Parcel* head() const { return messages_.empty() ? nullptr : std::get_if<Parcel>(&messages_.front()); }
  void count_in(const Parcel& parcel);
  void count_out(const Parcel& parcel);

  std::deque<std::variant<Parcel, WatermarkMessage>> messages_;
  std::vector<Timestamp> port_watermarks_;
  std::multiset<Timestamp> holds_;
  std::size_t rows_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t newest_checkpoint_ = 0;
  QueueTotals* totals_;
};

}  // namespace millrace::engine
