#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "connectors/kafka/packed_records.h"
#include "connectors/kafka/producer.h"

namespace millrace::kafka {

/// What a transaction stores beside its records, as a consumer group's offset for the topic's first partition.
struct Marker {
  std::int64_t last_batch = 0;

  // The offset's metadata holds these two.
  std::uint64_t run = 0;  ///< Each run of a job draws its own at random.
  Timestamp committed_at{};

  friend bool operator==(const Marker&, const Marker&) = default;
};

/// The settings of a producer whose `transactional.id` is `id`.
Role transactional_role(const std::string& id);

/// Writes records and markers to one topic in transactions. `id` names both the transactions and the marker's group.
///
/// Each call waits until it has succeeded. It throws `FatalError` if Kafka would always refuse it, and otherwise
/// `ServiceUnavailable` once it has failed or stalled. The producer is then of no more use: librdkafka could recover
/// from some failures, but a new producer recovers from all of them in one way.
class TransactionalProducer {
 public:
  /// Waits for the topic.
  TransactionalProducer(Cluster cluster, std::string topic, std::string id, RetryWarnings& warnings);
  TransactionalProducer(const TransactionalProducer&) = delete;
  TransactionalProducer& operator=(const TransactionalProducer&) = delete;
  ~TransactionalProducer();

  /// Fences every earlier producer with this id, settles its transaction, and then reads the marker. It is called
  /// first.
  std::optional<Marker> take_over();

  /// Returns how long the brokers keep a marker, or nothing if they will not say.
  std::optional<Duration> find_marker_retention();

  /// Adds a record to the open transaction, or begins one.
  void send(UnpackedRecord& record);

  /// Waits until no more than this many records await delivery.
  void await_deliveries(std::size_t most_left);

  void commit(const Marker& marker);

 private:
  static Role role_for(const std::string& id);
  void begin();
  std::optional<Marker> read_marker(Client& consumer);

  /// Repeats `attempt`, which must not take long, until it returns true.
  void wait_until(const std::function<bool()>& attempt);

  /// Takes the result of one of librdkafka's transactional calls. Returns false if the call should be repeated.
  bool has_succeeded(rd_kafka_error_t* result);

  void throw_if_failed();
  [[noreturn]] void fail(rd_kafka_resp_err_t error, std::string_view cause) const;

  const Cluster cluster_;
  const std::string topic_name_;
  const std::string id_;
  RetryWarnings& warnings_;
  bool is_in_transaction_ = false;

  // Delivery reports set these, on the thread that polls. The first error is kept, since it causes the others.
  rd_kafka_resp_err_t delivery_error_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::size_t largest_failed_value_ = 0;

  Client client_;
  Topic topic_;
};

}  // namespace millrace::kafka
