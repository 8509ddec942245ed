#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/client.h"

// Questions about topics and partitions that only librdkafka's administrative calls can ask. Each leaves out of its
// answer whatever the brokers do not tell in time.
namespace millrace::kafka {

/// The offset of each partition's oldest record.
Offsets find_beginnings(const Client& client, const std::vector<Partition>& partitions, Duration time);

/// The offset after each partition's newest record, even if that is in a transaction that is still open.
Offsets find_high_watermarks(const Client& client, const std::vector<Partition>& partitions, Duration time);

/// A topic gets a new id when it is created again. Brokers before Kafka 2.8 give none, and it is then empty.
std::map<std::string, std::string> find_topic_ids(const Client& client, const std::vector<std::string>& topics,
                                                  Duration time);

/// Whether each topic's records get their timestamps from the broker. It takes the permission DescribeConfigs.
std::map<std::string, bool> find_log_append_topics(const Client& client, const std::vector<std::string>& topics,
                                                   Duration time);

/// One of a broker's settings, by the permission DescribeConfigs on the cluster. It is empty if the broker withholds
/// it, and nothing if no answer comes.
std::optional<std::string> find_broker_setting(const Client& client, std::string_view name, Duration time);

}  // namespace millrace::kafka
