#include "connectors/kafka/producer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

namespace millrace::kafka {

NullableBytes header_value(const Record& record, std::size_t index) {
  const Bytes& value = record.headers[index].value;
  if (value.empty() && std::ranges::count(record.null_headers, index) != 0) return std::nullopt;
  return value.text();
}

void add_header(const Headers& headers, std::string_view name, NullableBytes value) {
  rd_kafka_header_add(headers.get(), name.data(), std::ssize(name), value ? value->data() : nullptr,
                      value ? std::ssize(*value) : 0);
}

Role producer_role() {
  // Keys go where Java's clients put them. Idempotence keeps their order through retries. A record may be as large
  // as the queue allows, so that the limit that counts is the topic's; `batch.size` keeps batches to the usual size.
  return {RD_KAFKA_PRODUCER,
          {{"enable.idempotence", "true"},
           {"partitioner", "murmur2_random"},
           {"queue.buffering.max.kbytes", "32768"},
           {"message.max.bytes", "33000000"}}};
}

Topic open_topic(const Client& client, const std::string& name) {
  Topic topic(rd_kafka_topic_new(client.get(), name.c_str(), nullptr));
  if (!topic)
    throw FatalError(fmt::format("cannot use the topic \"{}\": {}", name, rd_kafka_err2str(rd_kafka_last_error())));
  return topic;
}

Error produce(const Client& client, const Topic& topic, const RecordView& record, Headers& headers, void* opaque) {
  std::array<rd_kafka_vu_t, 6> parts{{{RD_KAFKA_VTYPE_RKT, {}},
                                      {RD_KAFKA_VTYPE_MSGFLAGS, {}},
                                      {RD_KAFKA_VTYPE_OPAQUE, {}},
                                      {RD_KAFKA_VTYPE_KEY, {}},
                                      {RD_KAFKA_VTYPE_VALUE, {}},
                                      {RD_KAFKA_VTYPE_HEADERS, {}}}};
  parts[0].u.rkt = topic.get();
  parts[1].u.i = RD_KAFKA_MSG_F_COPY;
  parts[2].u.ptr = opaque;
  parts[3].u.mem = {record.key ? const_cast<char*>(record.key->data()) : nullptr, record.key_size()};
  parts[4].u.mem = {record.value ? const_cast<char*>(record.value->data()) : nullptr, record.value_size()};
  parts[5].u.headers = headers.get();
  Error error(rd_kafka_produceva(client.get(), parts.data(), parts.size() - (headers ? 0 : 1)));
  if (!error) std::ignore = headers.release();
  return error;
}

std::string explain_refusal(const std::string& topic, rd_kafka_resp_err_t error, std::size_t value_bytes) {
  if (error != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
    return fmt::format("cannot write to \"{}\": {}", topic, rd_kafka_err2str(error));
  return fmt::format(
      "cannot write to \"{}\": a batch with a record of {} bytes is over the topic's max.message.bytes. Raise that, or "
      "give the setting compression.type; or, if the record alone would fit, a batch.size below that limit",
      topic, value_bytes);
}

}  // namespace millrace::kafka
