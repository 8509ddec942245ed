#include "connectors/kafka/admin.h"

#include <span>
#include <string_view>

namespace millrace::kafka {
namespace {

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;

/// Calls `send(options, queue)`, and returns the reply, or null if it is an error.
template <class Send>
Event ask(const Client& client, rd_kafka_admin_op_t operation, Duration time, const Send& send) {
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(client.get(), operation));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), static_cast<int>(time.count()), nullptr, 0);
  const Queue replies(rd_kafka_queue_new(client.get()));
  send(options.get(), replies.get());
  // librdkafka sends a reply of its own when the time is up, so this limit is only a safeguard.
  Event reply(rd_kafka_queue_poll(replies.get(), static_cast<int>(2 * time.count())));
  if (!reply || rd_kafka_event_error(reply.get()) != RD_KAFKA_RESP_ERR_NO_ERROR) return nullptr;
  return reply;
}

Offsets list_offsets(const Client& client, const std::vector<Partition>& partitions, rd_kafka_OffsetSpec_t which,
                     Duration time) {
  Offsets asked;
  for (const Partition& partition : partitions) asked[partition] = which;
  const Event reply = ask(client, RD_KAFKA_ADMIN_OP_LISTOFFSETS, time, [&](auto* options, auto* queue) {
    rd_kafka_error_destroy(
        rd_kafka_AdminOptions_set_isolation_level(options, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED));
    rd_kafka_ListOffsets(client.get(), to_list(asked).get(), options, queue);
  });
  if (!reply) return {};

  Offsets offsets;
  std::size_t count = 0;
  const auto* const results = rd_kafka_ListOffsets_result_infos(rd_kafka_event_ListOffsets_result(reply.get()), &count);
  for (const rd_kafka_ListOffsetsResultInfo_t* result : std::span(results, count)) {
    const rd_kafka_topic_partition_t& each = *rd_kafka_ListOffsetsResultInfo_topic_partition(result);
    if (each.err == RD_KAFKA_RESP_ERR_NO_ERROR && each.offset >= 0) offsets[{each.topic, each.partition}] = each.offset;
  }
  return offsets;
}

using Resource = Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>;

/// Returns the setting's value for each resource that has one, by the resource's name, or nothing if no answer comes.
std::optional<std::map<std::string, std::string>> find_setting(const Client& client, rd_kafka_ResourceType_t type,
                                                               const std::vector<std::string>& resources,
                                                               std::string_view setting, Duration time) {
  std::vector<Resource> owners;
  std::vector<rd_kafka_ConfigResource_t*> asked;
  asked.reserve(resources.size());
  for (const std::string& name : resources)
    asked.push_back(owners.emplace_back(rd_kafka_ConfigResource_new(type, name.c_str())).get());
  const Event reply = ask(client, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, time, [&](auto* options, auto* queue) {
    rd_kafka_DescribeConfigs(client.get(), asked.data(), asked.size(), options, queue);
  });
  if (!reply) return std::nullopt;

  std::map<std::string, std::string> values;
  std::size_t count = 0;
  const auto* const results =
      rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(reply.get()), &count);
  for (const rd_kafka_ConfigResource_t* resource : std::span(results, count)) {
    std::size_t entry_count = 0;
    const auto* const entries = rd_kafka_ConfigResource_configs(resource, &entry_count);
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, entry_count)) {
      const char* value = rd_kafka_ConfigEntry_value(entry);
      if (rd_kafka_ConfigEntry_name(entry) == setting && value != nullptr)
        values[rd_kafka_ConfigResource_name(resource)] = value;
    }
  }
  return values;
}

}  // namespace

Offsets find_beginnings(const Client& client, const std::vector<Partition>& partitions, Duration time) {
  return list_offsets(client, partitions, RD_KAFKA_OFFSET_SPEC_EARLIEST, time);
}

Offsets find_high_watermarks(const Client& client, const std::vector<Partition>& partitions, Duration time) {
  return list_offsets(client, partitions, RD_KAFKA_OFFSET_SPEC_LATEST, time);
}

std::map<std::string, std::string> find_topic_ids(const Client& client, const std::vector<std::string>& topics,
                                                  Duration time) {
  std::vector<const char*> names;
  names.reserve(topics.size());
  for (const std::string& topic : topics) names.push_back(topic.c_str());
  const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> asked(
      rd_kafka_TopicCollection_of_topic_names(names.data(), names.size()));
  const Event reply = ask(client, RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, time, [&](auto* options, auto* queue) {
    rd_kafka_DescribeTopics(client.get(), asked.get(), options, queue);
  });
  if (!reply) return {};

  std::map<std::string, std::string> ids;
  std::size_t count = 0;
  const auto* const results =
      rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(reply.get()), &count);
  for (const rd_kafka_TopicDescription_t* topic : std::span(results, count)) {
    if (rd_kafka_error_code(rd_kafka_TopicDescription_error(topic)) != RD_KAFKA_RESP_ERR_NO_ERROR) continue;
    const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topic);
    const bool has_id = rd_kafka_Uuid_most_significant_bits(id) != 0 || rd_kafka_Uuid_least_significant_bits(id) != 0;
    ids[rd_kafka_TopicDescription_name(topic)] = has_id ? rd_kafka_Uuid_base64str(id) : "";
  }
  return ids;
}

std::map<std::string, bool> find_log_append_topics(const Client& client, const std::vector<std::string>& topics,
                                                   Duration time) {
  const auto types = find_setting(client, RD_KAFKA_RESOURCE_TOPIC, topics, "message.timestamp.type", time);
  if (!types) return {};
  std::map<std::string, bool> answers;
  for (const auto& [topic, type] : *types) answers[topic] = type == "LogAppendTime";
  return answers;
}

std::optional<std::string> find_broker_setting(const Client& client, std::string_view name, Duration time) {
  const std::int32_t broker = rd_kafka_controllerid(client.get(), static_cast<int>(time.count()));
  if (broker < 0) return std::nullopt;
  const auto values = find_setting(client, RD_KAFKA_RESOURCE_BROKER, {std::to_string(broker)}, name, time);
  if (!values) return std::nullopt;
  return values->empty() ? "" : values->begin()->second;
}

}  // namespace millrace::kafka
