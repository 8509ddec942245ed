#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/kafka/client.h"

// What the plain sink and the exactly-once one share.
namespace millrace::kafka {

/// The advice for a record that librdkafka itself will not take.
inline constexpr const char* kOverClientLimits =
    "it must fit within the settings message.max.bytes and queue.buffering.max.kbytes";

/// Kafka tells bytes that are absent from bytes that are empty.
using NullableBytes = std::optional<std::string_view>;

struct RecordView {
  NullableBytes key;
  NullableBytes value;

  std::size_t key_size() const { return key ? key->size() : 0; }
  std::size_t value_size() const { return value ? value->size() : 0; }
};

using Headers = Owned<rd_kafka_headers_t, rd_kafka_headers_destroy>;

inline RecordView view_of(const Record& record) {
  RecordView view;
  if (record.key) view.key = record.key->text();
  if (!record.is_tombstone) view.value = record.value.text();
  return view;
}

NullableBytes header_value(const Record& record, std::size_t index);
void add_header(const Headers& headers, std::string_view name, NullableBytes value);

/// About what a record takes in librdkafka's queue.
inline std::size_t memory_of_record(std::size_t key_bytes, std::size_t value_bytes) {
  constexpr std::size_t kOverhead = 200;
  return key_bytes + value_bytes + kOverhead;
}

/// The settings of every producer. The caller adds how deliveries are reported.
Role producer_role();

/// Throws `FatalError`. The handle must be destroyed before its client.
Topic open_topic(const Client& client, const std::string& name);

/// Copies a record into the client's queue, and takes its headers, which may be null. If it returns an error, it has
/// done neither. `opaque` comes back in the delivery report.
Error produce(const Client& client, const Topic& topic, const RecordView& record, Headers& headers, void* opaque);

/// The message for a record that was not delivered.
std::string explain_refusal(const std::string& topic, rd_kafka_resp_err_t error, std::size_t value_bytes);

}  // namespace millrace::kafka
