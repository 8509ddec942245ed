#include "engine/schedule/queue.h"

#include <algorithm>
#include <utility>

#include "state/batch_codec.h"

namespace millrace::engine {

void Queue::raise_watermark(Timestamp time) {
  for (Timestamp& port : port_watermarks_) port = std::max(port, time);
}

void Queue::store_all(SpillWriter& file, std::vector<Extent>& into) {
  for (auto& message : messages_) {
    if (auto* parcel = std::get_if<QueuedBatch>(&message)) into.push_back(parcel->store(file));
  }
}

void Queue::push(QueuedBatch parcel) {
  count_in(parcel);
  messages_.emplace_back(std::move(parcel));
}

void Queue::push_front(QueuedBatch parcel) {
  count_in(parcel);
  messages_.emplace_front(std::move(parcel));
}

void Queue::apply_control_messages() {
  for (; !messages_.empty() && head() == nullptr; messages_.pop_front()) {
    const auto& message = std::get<WatermarkMessage>(messages_.front());
    port_watermarks_[message.port] = std::max(port_watermarks_[message.port], message.time);
  }
}

QueuedBatch Queue::take(std::size_t most_rows) {
  QueuedBatch first = std::get<QueuedBatch>(std::move(messages_.front()));
  messages_.pop_front();
  count_out(first);
  if (!first.batch || first.rows <= most_rows) return first;

  QueuedBatch front{.batch = std::make_unique<stage::Batch>(first.batch->take_front(most_rows)),
                    .rows = most_rows,
                    .bytes = first.bytes * most_rows / first.rows,
                    .hold = first.hold,
                    .origin = first.origin};
  first.stored = {};
  first.rows -= front.rows;
  first.bytes -= front.bytes;
  push_front(std::move(first));
  return front;
}

Timestamp Queue::watermark() const {
  Timestamp watermark = holds_.empty() ? kMaxTimestamp : *holds_.begin();
  for (const Timestamp port : port_watermarks_) watermark = std::min(watermark, port);
  return watermark;
}

void Queue::count_in(const QueuedBatch& parcel) {
  newest_checkpoint_ = std::max(newest_checkpoint_, parcel.checkpoint);
  rows_ += parcel.rows;
  bytes_ += parcel.bytes;
  totals_->bytes += parcel.bytes;
  if (parcel.batch) totals_->bytes_in_memory += parcel.bytes;
  if (parcel.hold) holds_.insert(*parcel.hold);
}

void Queue::count_out(const QueuedBatch& parcel) {
  rows_ -= parcel.rows;
  bytes_ -= parcel.bytes;
  totals_->bytes -= parcel.bytes;
  if (parcel.batch) totals_->bytes_in_memory -= parcel.bytes;
  if (parcel.hold) holds_.erase(holds_.find(*parcel.hold));
}

}  // namespace millrace::engine
