#include "kafka/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>

#include "millrace/base/log.h"

namespace millrace::kafka {

PartitionList to_list(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets)
    rd_kafka_topic_partition_list_add(list.get(), partition.first.c_str(), partition.second)->offset = offset;
  return list;
}

Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> Client::configure(const Cluster& cluster, const Role& role) {
  if (cluster.brokers.empty()) throw std::invalid_argument("name at least one broker");
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  std::vector<Setting> given = cluster.settings;
  given.insert(given.end(), cluster.secret_settings.begin(), cluster.secret_settings.end());
  const std::vector<Setting> common{{"bootstrap.servers", cluster.brokers}, {"client.id", "millrace"},
                                    {"reconnect.backoff.max.ms", "2000"},   {"socket.nagle.disable", "true"},
                                    {"enable.metrics.push", "false"},       {"allow.auto.create.topics", "false"}};
  for (const Setting& setting : given) {
    if (std::ranges::count(role.fixed, setting.name, &Setting::name) != 0)
      throw std::invalid_argument(
          fmt::format("the setting {} is Millrace's own; see the connector's options", setting.name));
  }
  for (const std::vector<Setting>& settings : {common, role.defaults, given, role.fixed}) {
    for (const auto& [name, value] : settings) {
      // Its own message would quote the value.
      const rd_kafka_conf_res_t result = rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), nullptr, 0);
      if (result == RD_KAFKA_CONF_UNKNOWN)
        throw std::invalid_argument(fmt::format("librdkafka has no setting named {}", name));
      if (result != RD_KAFKA_CONF_OK)
        throw std::invalid_argument(fmt::format("librdkafka does not take that value for {}", name));
    }
  }
  return conf;
}

void Client::check(const Cluster& cluster, const Role& role) { configure(cluster, role); }

Client::Client(const Cluster& cluster, const Role& role) : brokers_(cluster.brokers) {
  auto conf = configure(cluster, role);
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(),
                           [](const rd_kafka_t*, int, const char*, const char* text) { log(LogLevel::kInfo, text); });
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int error, const char* reason, void* self) {
    static_cast<Client*>(self)->note_error(static_cast<rd_kafka_resp_err_t>(error), reason);
  });
  if (role.on_delivery != nullptr) rd_kafka_conf_set_dr_msg_cb(conf.get(), role.on_delivery);
  std::array<char, 512> error{};
  handle_ = rd_kafka_new(role.type, conf.get(), error.data(), error.size());
  if (handle_ == nullptr) throw FatalError(fmt::format("cannot connect to Kafka: {}", error.data()));
  std::ignore = conf.release();
}

Client::~Client() { rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE); }

void Client::note_error(rd_kafka_resp_err_t error, const char* reason) {
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;
  const std::scoped_lock lock(mutex_);
  last_error_ = reason;
  is_refused_ =
      is_refused_ || error == RD_KAFKA_RESP_ERR__FATAL ||
      (known_topics_.empty() && (error == RD_KAFKA_RESP_ERR__AUTHENTICATION || error == RD_KAFKA_RESP_ERR__SSL));
}

void Client::warn(const std::string& message) {
  std::unique_lock lock(mutex_);
  const std::string cause = message.empty() ? last_error_ : message;
  lock.unlock();
  warnings_.warn(fmt::format("Kafka at {}: {}", brokers_, cause));
}

void Client::poll(std::chrono::milliseconds time) {
  rd_kafka_poll(handle_, static_cast<int>(time.count()));
  const std::scoped_lock lock(mutex_);
  if (is_refused_) throw FatalError(fmt::format("Kafka at {} refuses this client: {}", brokers_, last_error_));
}

std::optional<std::vector<Partition>> Client::find_partitions(const std::string& topic,
                                                              std::chrono::milliseconds time) {
  const Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> handle(rd_kafka_topic_new(handle_, topic.c_str(), nullptr));
  const rd_kafka_metadata_t* found = nullptr;
  const bool has_answer = handle && rd_kafka_metadata(handle_, 0, handle.get(), &found,
                                                      static_cast<int>(time.count())) == RD_KAFKA_RESP_ERR_NO_ERROR;
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(found);
  poll({});
  if (!has_answer || metadata->topic_cnt != 1) return std::nullopt;
  const rd_kafka_metadata_topic_t& described = *metadata->topics;
  const std::scoped_lock lock(mutex_);
  // A broker that has just started may not know a topic yet.
  if (described.err == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE ||
      (described.err != RD_KAFKA_RESP_ERR_NO_ERROR && known_topics_.contains(topic))) {
    last_error_ = fmt::format("the topic \"{}\": {}", topic, rd_kafka_err2str(described.err));
    return std::nullopt;
  }
  if (described.err != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw FatalError(
        fmt::format("cannot use the topic \"{}\" at {}: {}", topic, brokers_, rd_kafka_err2str(described.err)));
  known_topics_.insert(topic);
  std::vector<Partition> partitions;
  for (const auto& each : std::span(described.partitions, static_cast<std::size_t>(described.partition_cnt)))
    partitions.emplace_back(topic, each.id);
  return partitions;
}

std::vector<Partition> Client::require_partitions(const std::string& topic) {
  Backoff backoff(
      {.attempts = RetryPolicy::kNoLimit, .longest_delay = Duration(500), .give_up_after = Duration(10'000)});
  while (true) {
    // A short wait can be interrupted sooner, and a slow broker needs a longer one.
    const std::chrono::seconds patience(std::min(backoff.failures() + 1, 4));
    if (auto partitions = find_partitions(topic, patience)) return *std::move(partitions);
    std::unique_lock lock(mutex_);
    const std::string fault = fmt::format("cannot reach Kafka at {}: {}", brokers_, last_error_);
    lock.unlock();
    backoff.wait_or_fail(fault);
  }
}

Offsets Client::find_ends(const std::vector<Partition>& partitions, std::chrono::milliseconds time) const {
  Offsets ends;
  for (const Partition& partition : partitions) ends[partition] = RD_KAFKA_OFFSET_END;
  const PartitionList list = to_list(std::exchange(ends, {}));
  if (rd_kafka_offsets_for_times(handle_, list.get(), static_cast<int>(time.count())) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return {};
  for (const auto& each : std::span(list->elems, static_cast<std::size_t>(list->cnt))) {
    if (each.err == RD_KAFKA_RESP_ERR_NO_ERROR && each.offset >= 0) ends[{each.topic, each.partition}] = each.offset;
  }
  return ends;
}

}  // namespace millrace::kafka
