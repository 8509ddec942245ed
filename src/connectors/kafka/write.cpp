#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include "base/connector_memory.h"
#include "connectors/kafka/exactly_once.h"
#include "connectors/kafka/producer.h"
#include "millrace/base/mutex.h"
#include "millrace/base/shared.h"

namespace millrace {
namespace kafka {
namespace {

/// What has become of one worker's records. Any worker's poll may report on them, even after that one has gone.
struct DeliveryReports {
  std::atomic<std::size_t> awaited = 0;
  std::atomic<rd_kafka_resp_err_t> error = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::atomic<std::size_t> failed_bytes = 0;  ///< The size of the value that had the error.

  /// The memory that all workers' records take. It is null if only librdkafka's own limits apply.
  std::atomic<std::size_t>* queued_bytes = nullptr;
};

/// Returns the most that the queued records may take, unless librdkafka's limit is as low or the user has set that.
/// Lowering its limit instead would refuse any single record that is larger.
std::optional<std::size_t> queue_limit(const Cluster& cluster, const detail::BufferShare& memory) {
  constexpr ByteSize kUsualQueue = MiB(32);
  const auto sizes_queue = [](const Setting& setting) { return setting.name == "queue.buffering.max.kbytes"; };
  // Records are copied once more as they are compressed or sent.
  const std::size_t bytes = memory.part(2, KiB(256), kUsualQueue);
  if (bytes == kUsualQueue.bytes || std::ranges::any_of(cluster.settings, sizes_queue)) return std::nullopt;
  return bytes;
}

Role plain_role() {
  const auto on_delivery = [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
    DeliveryReports& reports = *static_cast<DeliveryReports*>(message->_private);
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      reports.failed_bytes = message->len;
      reports.error = message->err;
    }
    if (reports.queued_bytes != nullptr) *reports.queued_bytes -= memory_of_record(message->key_len, message->len);
    --reports.awaited;
  };
  Role role = producer_role();
  role.fixed.push_back({"delivery.report.only.error", "false"});
  role.on_delivery = on_delivery;
  return role;
}

Headers headers_of(const Record& record) {
  if (record.headers.empty()) return nullptr;
  Headers headers(rd_kafka_headers_new(record.headers.size()));
  for (std::size_t index = 0; index < record.headers.size(); ++index) {
    add_header(headers, record.headers[index].key, header_value(record, index));
  }
  return headers;
}

/// All of a process's workers share one producer, since a key's records may pass from one worker to another.
struct Producer {
  Producer(const Cluster& cluster, const std::string& topic_name, const detail::BufferShare& memory)
      : most_queued_bytes(queue_limit(cluster, memory)), client(cluster, plain_role()) {
    client.require_partitions(topic_name);
    topic = open_topic(client, topic_name);
    largest_record = std::stoull(value_of(rd_kafka_conf(client.get()), "queue.buffering.max.kbytes")) << 10U;
  }

  DeliveryReports& add_worker() const {
    const detail::Lock lock(mutex);
    DeliveryReports& added = reports.emplace_back();
    if (most_queued_bytes) added.queued_bytes = &queued_bytes;
    return added;
  }

  bool is_full() const { return most_queued_bytes && queued_bytes >= *most_queued_bytes; }

  const std::optional<std::size_t> most_queued_bytes;
  mutable std::atomic<std::size_t> queued_bytes = 0;
  mutable detail::Mutex mutex;
  mutable std::deque<DeliveryReports> reports MILLRACE_GUARDED_BY(mutex);
  mutable Client client;
  Topic topic;
  std::size_t largest_record = 0;
};

class Produce {
 public:
  Produce(Shared<Producer> producer, std::string topic) : producer_(std::move(producer)), topic_(std::move(topic)) {}

  void setup() { reports_ = &producer_->add_worker(); }

  void process(const Record& record, AbortHandlers& job) {
    Headers headers = headers_of(record);
    const RecordView view = view_of(record);
    while (producer_->is_full()) await_reports(job);
    const std::size_t memory = memory_of_record(view.key_size(), view.value_size());
    if (reports_->queued_bytes != nullptr) *reports_->queued_bytes += memory;
    ++reports_->awaited;
    while (const Error error = produce(producer_->client, producer_->topic, view, headers, reports_)) {
      const rd_kafka_resp_err_t code = rd_kafka_error_code(error.get());
      const bool is_queue_full = code == RD_KAFKA_RESP_ERR__QUEUE_FULL;
      if (is_queue_full && record.value.size() <= producer_->largest_record) {
        await_reports(job);
        continue;
      }
      if (reports_->queued_bytes != nullptr) *reports_->queued_bytes -= memory;
      --reports_->awaited;
      const bool is_too_large = is_queue_full || code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
      throw std::runtime_error(fmt::format("cannot write a record of {} bytes to \"{}\": {}", record.value.size(),
                                           topic_,
                                           is_too_large ? kOverClientLimits : rd_kafka_error_string(error.get())));
    }
  }

  void finish_bundle(AbortHandlers& job) {
    constexpr std::chrono::seconds kLongWait{10};
    for (const Timestamp start = wall_time(); reports_->awaited > 0; await_reports(job)) {
      if (wall_time() - start > kLongWait) producer_->client.warn("");
    }
    throw_if_failed();
  }

 private:
  void await_reports(AbortHandlers& job) {
    producer_->client.poll(Duration(5));
    throw_if_failed();
    job.sleep_for(Duration(reports_->awaited > 0 ? 1 : 0));
  }

  void throw_if_failed() {
    const rd_kafka_resp_err_t error = reports_->error.exchange(RD_KAFKA_RESP_ERR_NO_ERROR);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    throw FatalError(explain_refusal(topic_, error, reports_->failed_bytes));
  }

  Shared<Producer> producer_;
  std::string topic_;
  DeliveryReports* reports_ = nullptr;
};

}  // namespace
}  // namespace kafka

PDone KafkaIO::Write::expand(const PCollection<kafka::Record>& records) const {
  if (exactly_once_) return kafka::write_exactly_once(records, cluster_, topic_, *exactly_once_);
  try {
    kafka::configure(cluster_, kafka::plain_role());
  } catch (const std::invalid_argument& error) {
    builder_of(records).refuse(error.what());
  }
  const auto memory = std::make_shared<const detail::BufferShare>(detail::BufferShare::Kind::kStream);
  const Shared<kafka::Producer> producer(
      [cluster = cluster_, topic = topic_, memory] { return kafka::Producer(cluster, topic, *memory); });
  return records | named("Produce", ParDo(kafka::Produce(producer, topic_)));
}

}  // namespace millrace
