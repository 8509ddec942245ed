#include "connectors/kafka/feed.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/kafka/admin.h"
#include "millrace/base/log.h"

namespace millrace::kafka {
namespace {

std::string_view view_of(const void* bytes, std::size_t size) { return {static_cast<const char*>(bytes), size}; }

RecordMark mark_of(const rd_kafka_message_t& message) {
  return {message.offset, rd_kafka_message_leader_epoch(&message), rd_kafka_message_timestamp(&message, nullptr)};
}

void fill_record(Record& record, const rd_kafka_message_t& message, std::int64_t time) {
  if (message.key == nullptr) record.key.reset();
  else record.key.emplace(view_of(message.key, message.key_len));
  record.value.edit() = view_of(message.payload, message.len);
  record.is_tombstone = message.payload == nullptr;
  record.offset = message.offset;
  record.time = time < 0 ? wall_time() : Timestamp(Duration(time));
  record.headers.clear();
  record.null_headers.clear();
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  for (std::uint32_t index = 0;
       rd_kafka_header_get_all(headers, index, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR; ++index) {
    record.headers.push_back({name, Bytes(view_of(value, size))});
    if (value == nullptr) record.null_headers.push_back(index);
  }
}

/// Whether librdkafka fetches the same offset again after this error, and may then succeed.
bool may_pass(rd_kafka_resp_err_t error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION:
      return false;
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
      return true;
    default:
      // Any other of a broker's may. Among librdkafka's own are batches that it cannot decode, and would skip.
      return error > RD_KAFKA_RESP_ERR__END;
  }
}

}  // namespace

Feed::Feed(Client& client, Partition partition, Place place, Signal readable)
    : client_(client),
      partition_(std::move(partition)),
      place_(std::move(place)),
      readable_(std::move(readable)),
      queue_(rd_kafka_queue_get_partition(client.get(), partition_.first.c_str(), partition_.second)) {
  // Before it is assigned, or its first records would go to the consumer's common queue.
  rd_kafka_queue_forward(queue_.get(), nullptr);
  rd_kafka_queue_cb_event_enable(
      queue_.get(), [](rd_kafka_t*, void* signal) { static_cast<Signal*>(signal)->notify(); }, &readable_);
  start();
}

Feed::~Feed() {
  rd_kafka_queue_cb_event_enable(queue_.get(), nullptr, nullptr);
  unassign();
}

std::string Feed::name() const { return fmt::format("partition {} of \"{}\"", partition_.second, partition_.first); }

void Feed::start_at_beginning() {
  place_ = {.log = {.topic_id = place_.log.topic_id}};
  start();
}

void Feed::start() {
  if (place_.log.is_in_former_topic && place_.log.last.offset < 0) place_ = {.log = {.topic_id = place_.log.topic_id}};
  phase_ = place_.log.last.offset >= 0 ? Phase::kChecking : Phase::kReading;
  fetch_from(phase_ == Phase::kChecking ? place_.log.last.offset : place_.offset);
}

void Feed::fetch_from(std::int64_t offset) {
  unassign();
  const Owned<rd_kafka_error_t, rd_kafka_error_destroy> error(
      rd_kafka_incremental_assign(client_.get(), to_list({{partition_, offset}}).get()));
  if (error) throw FatalError(fmt::format("cannot read {}: {}", name(), rd_kafka_error_string(error.get())));
  is_assigned_ = true;
}

void Feed::unassign() {
  if (!std::exchange(is_assigned_, false)) return;
  rd_kafka_error_destroy(rd_kafka_incremental_unassign(client_.get(), to_list({{partition_, place_.offset}}).get()));
}

bool Feed::next(Record& record, bool accepts_loss) {
  while (true) {
    if (phase_ == Phase::kDiagnosing) diagnose(accepts_loss);
    if (phase_ == Phase::kDiagnosing) return false;
    const Message message{rd_kafka_consume_queue(queue_.get(), 0)};
    if (!message) return false;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      take_error(*message);
      continue;
    }
    if (phase_ == Phase::kChecking && !check(*message)) continue;
    if (phase_ == Phase::kSeeking && !seek(*message)) continue;
    if (message->offset < place_.offset) continue;

    rd_kafka_timestamp_type_t type{};
    const std::int64_t time = rd_kafka_message_timestamp(message.get(), &type);
    is_log_append_time_ = type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME;
    fill_record(record, *message, time);
    record.topic = partition_.first;
    record.partition = partition_.second;
    place_.offset = message->offset + 1;
    place_.log.last = {message->offset, rd_kafka_message_leader_epoch(message.get()), time};
    return true;
  }
}

/// Returns whether reading can go on. A later record is no surprise, since compaction may have removed the last one.
bool Feed::check(const rd_kafka_message_t& message) {
  if (message.offset < place_.log.last.offset) return false;
  // A new topic has the last record if it is a faithful copy, or if it grew so fast that the feed ran on into it.
  if (std::exchange(place_.log.is_in_former_topic, false)) {
    if (message.offset != place_.log.last.offset || mark_of(message).timestamp != place_.log.last.timestamp) {
      start_at_beginning();
      return false;
    }
    log(LogLevel::kWarning,
        fmt::format("the new {} has the last record that was read, so unread ones before it are left out", name()));
    place_.log.last = mark_of(message);
  }
  has_diverged_ = message.offset < place_.offset && mark_of(message) != place_.log.last;
  phase_ = has_diverged_ ? Phase::kDiagnosing : Phase::kReading;
  return !has_diverged_;
}

/// Returns true at the first record that was written after the truncation, which only a later leader can have done.
bool Feed::seek(const rd_kafka_message_t& message) {
  if (message.offset < place_.offset && rd_kafka_message_leader_epoch(&message) <= place_.log.last.leader_epoch) {
    has_met_old_record_ = true;
    return false;
  }
  if (seek_further_back()) return false;
  phase_ = Phase::kReading;
  place_.offset = message.offset;
  return true;
}

bool Feed::seek_further_back() {
  constexpr std::int64_t kLeastStep = 1'000;
  if (has_met_old_record_ || sought_from_ <= log_beginning_) return false;
  sought_from_ = std::max(log_beginning_, sought_from_ - std::max(kLeastStep, 4 * (place_.offset - sought_from_)));
  fetch_from(sought_from_);
  return true;
}

void Feed::take_error(const rd_kafka_message_t& message) {
  if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    take_end(message.offset);
  } else if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    // librdkafka says this of an offset before the beginning, of one past the end, and of a log that was truncated.
    phase_ = Phase::kDiagnosing;
  } else if (may_pass(message.err)) {
    client_.warn(fmt::format("{}: {}", name(), rd_kafka_message_errstr(&message)));
  } else {
    throw FatalError(fmt::format("cannot read {}: {}", name(), rd_kafka_message_errstr(&message)));
  }
}

void Feed::take_end(std::int64_t end) {
  if (place_.log.is_in_former_topic) return start_at_beginning();
  if (phase_ == Phase::kSeeking) {
    if (seek_further_back()) return;
    place_.offset = end;
    place_.log.last = {};
  }
  if (phase_ == Phase::kChecking && end < place_.offset) {
    phase_ = Phase::kDiagnosing;
    return;
  }
  phase_ = Phase::kReading;
  place_.offset = std::max(place_.offset, end);
}

void Feed::diagnose(bool accepts_loss) {
  constexpr Duration kTimeout{3'000};
  if (place_.log.is_in_former_topic) return start_at_beginning();
  if (SteadyClock::now() < diagnose_at_) return;
  diagnose_at_ = SteadyClock::now() + std::chrono::milliseconds(500);
  const Offsets beginnings = find_beginnings(client_, {partition_}, kTimeout);
  const Offsets ends = find_high_watermarks(client_, {partition_}, kTimeout);
  const auto ids = find_topic_ids(client_, {partition_.first}, kTimeout);
  if (beginnings.empty() || ends.empty() || ids.empty()) {
    client_.warn(fmt::format("offset {} is not in {}, whose extent cannot be found", place_.offset, name()));
    return;
  }
  // The next refresh of the metadata tells the reader of a topic that was created again, and it then starts another
  // feed or stops.
  const std::string& id = ids.begin()->second;
  if (!id.empty() && !place_.log.topic_id.empty() && id != place_.log.topic_id) return;

  const std::int64_t beginning = beginnings.begin()->second;
  const std::int64_t end = ends.begin()->second;
  if (place_.offset >= 0 && place_.offset < beginning) {
    go_on_after_deletion(beginning, accepts_loss);
  } else if (std::exchange(has_diverged_, false) || place_.offset > end) {
    go_on_after_truncation(beginning, end, accepts_loss);
  } else {
    // Nothing unread is missing, though the last record that was read may have expired since.
    if (place_.log.last.offset < beginning) place_.log.last = {};
    start();
  }
}

void Feed::go_on_after_deletion(std::int64_t beginning, bool accepts_loss) {
  const std::string loss =
      fmt::format("offset {} is no longer in {}: the records from there up to {} were deleted unread", place_.offset,
                  name(), beginning);
  if (!accepts_loss) throw FatalError(loss + ". To go on with those that are left, set accept_lost_records");
  log(LogLevel::kWarning, loss + "; going on with those that are left");
  place_.offset = beginning;
  place_.log.last = {};
  start();
}

void Feed::go_on_after_truncation(std::int64_t beginning, std::int64_t end, bool accepts_loss) {
  const std::int64_t last_possible = std::min(place_.offset, end);
  const bool knows_epoch = place_.log.last.leader_epoch >= 0;
  const std::string finding =
      fmt::format("the log of {} was truncated or replaced: it no longer has all that was read before offset {}",
                  name(), place_.offset);
  const std::string way_on = knows_epoch
                                 ? "with the first record that a later leader wrote"
                                 : fmt::format("from offset {}, without any new records before it", last_possible);
  if (!accepts_loss) {
    throw FatalError(fmt::format(
        "{}. To keep what was read and go on {}, set accept_lost_records. To count only what the log has now, start "
        "afresh with an empty checkpoint folder and another group",
        finding, way_on));
  }
  log(LogLevel::kWarning, fmt::format("{}; going on {}", finding, way_on));
  if (!knows_epoch) {
    place_.offset = last_possible;
    place_.log.last = {};
    start();
    return;
  }
  phase_ = Phase::kSeeking;
  log_beginning_ = beginning;
  sought_from_ = last_possible;
  has_met_old_record_ = false;
  if (!seek_further_back()) fetch_from(sought_from_);
}

}  // namespace millrace::kafka
