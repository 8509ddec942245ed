#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "engine/spill_file.h"
#include "millrace/stage/batch.h"

namespace millrace::engine {

/// A batch between stages, in memory or on disk.
struct Parcel {
  /// Leaves `batch` empty.
  static Parcel of(stage::Batch&& batch);

  /// Moves the batch out, or reads it back.
  stage::Batch unpack(const detail::ElementType& type) const;

  std::unique_ptr<stage::Batch> batch{};
  Extent stored{};
  std::size_t rows = 0;
  std::size_t bytes = 0;  ///< In memory, even when it is not.

  /// Set on work that a stage hands back to itself, which the watermark has already passed in the queue.
  std::optional<Timestamp> hold{};
};

/// A control message: nothing earlier than `time` follows on `port`.
struct WatermarkMessage {
  std::size_t port = 0;
  Timestamp time{};
};

/// The bytes in all of a job's queues.
struct QueueTotals {
  std::size_t bytes = 0;
  std::size_t bytes_in_memory = 0;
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

  bool has_data_at_head() const { return !messages_.empty() && std::holds_alternative<Parcel>(messages_.front()); }

  /// Removes the parcel at the head or, if it is in memory and larger, its first `most_rows`.
  Parcel take(std::size_t most_rows);

  /// No element that is yet to be taken is earlier than this.
  Timestamp watermark() const;

  bool has_ports() const { return !port_watermarks_.empty(); }
  std::size_t rows() const { return rows_; }
  std::size_t bytes() const { return bytes_; }
  std::size_t length() const { return messages_.size(); }

 private:
  void count_in(const Parcel& parcel);
  void count_out(const Parcel& parcel);

  std::deque<std::variant<Parcel, WatermarkMessage>> messages_;
  std::vector<Timestamp> port_watermarks_;
  std::multiset<Timestamp> holds_;
  std::size_t rows_ = 0;
  std::size_t bytes_ = 0;
  QueueTotals* totals_;
};

}  // namespace millrace::engine
