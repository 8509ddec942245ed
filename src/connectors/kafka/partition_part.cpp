#include "connectors/kafka/partition_part.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace millrace::kafka {

std::string PartitionPart::name() const { return fmt::format("{}/{}", partition_.first, partition_.second); }

bool PartitionPart::read(PartReading& reading) {
  Feed& feed = turn_.consumer.feed(partition_, {progress_.offset, progress_.log}, turn_.cursor.reader);
  Record& record = turn_.spare;
  const auto fill = [&record](Record& recycled) { std::swap(recycled, record); };
  bool goes_on = true;
  while (goes_on && feed.next(record, turn_.options.accept_lost_records)) {
    progress_.is_log_append_time = feed.is_log_append_time() && !turn_.options.time_of;
    if (progress_.is_log_append_time) {
      progress_.latest = std::max(progress_.latest, record.time);
      // A broker's clock may be set back, and its records must not then be late.
      turn_.out.emit_filled_at(std::max(record.time, turn_.watermark), fill);
      goes_on = reading.go_on();
    } else {
      const Timestamp time = time_of(record);
      turn_.out.emit_filled_at(time, fill);
      goes_on = reading.go_on_after(time);
    }
  }

  is_at_its_place_ = feed.is_reading();
  progress_.log = feed.place().log;
  if (std::exchange(progress_.offset, feed.place().offset) != progress_.offset && progress_.offset >= 0)
    turn_.moved[partition_] = progress_.offset;
  note_time_reached();
  if (!goes_on) turn_.cursor.last_read = partition_;
  return !goes_on;
}

bool PartitionPart::is_stamped_by_broker() const {
  return turn_.metadata.topics.at(partition_.first).is_log_append_time;
}

void PartitionPart::note_time_reached() {
  if (progress_.is_log_append_time) turn_.consumer.note_broker_time(partition_.first, progress_.latest);
  if (!is_stamped_by_broker()) {
    progress_.latest = std::max(progress_.latest, progress_.time.confirmed);
  } else if (status().progress == PartStatus::Progress::kCaughtUp) {
    progress_.latest = std::max(progress_.latest, turn_.metadata.broker_time);
  }
  turn_.consumer.parts().note_time(progress_.latest);
}

PartStatus PartitionPart::status() const {
  PartStatus status{.is_stamped_by_server = is_stamped_by_broker()};
  if (status.is_stamped_by_server || progress_.is_log_append_time) status.reached = progress_.latest;
  const auto end = turn_.metadata.ends.find(partition_);
  if (end == turn_.metadata.ends.end()) return status;
  status.records_behind = std::max<std::int64_t>(end->second - std::max<std::int64_t>(progress_.offset, 0), 0);
  if (progress_.offset < end->second) {
    status.progress = PartStatus::Progress::kBehind;
  } else if (is_at_its_place_ && turn_.metadata.is_recent()) {
    status.progress = PartStatus::Progress::kCaughtUp;
  }
  return status;
}

Timestamp PartitionPart::time_of(const Record& record) const {
  try {
    return turn_.consumer.time_of(record);
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}, at offset {} in partition {} of \"{}\"", error.what(), record.offset,
                                         record.partition, record.topic));
  }
}

}  // namespace millrace::kafka
