#include "connectors/kafka/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "millrace/base/log.h"

namespace millrace::kafka {

PartitionList to_list(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets)
    rd_kafka_topic_partition_list_add(list.get(), partition.first.c_str(), partition.second)->offset = offset;
  return list;
}

Client::Client(const Cluster& cluster, const Role& role) : brokers_(cluster.brokers) {
  Configuration conf = configure(cluster, role);
  advice_on_trust_ = fit_to_this_machine(conf.get());
  if (cluster.get_token) {
    tokens_ = std::make_unique<TokenRefresher>(cluster.get_token);
    // The refresher does not wait to be asked.
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf.get(), [](rd_kafka_t*, const char*, void*) {});
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t* handle, int, const char*, const char* text) {
    log(LogLevel::kInfo, handle == nullptr ? text : static_cast<Client*>(rd_kafka_opaque(handle))->redact(text));
  });
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int error, const char* reason, void* self) {
    static_cast<Client*>(self)->note_error(static_cast<rd_kafka_resp_err_t>(error), reason);
  });
  if (role.on_delivery != nullptr) rd_kafka_conf_set_dr_msg_cb(conf.get(), role.on_delivery);
  std::array<char, 512> error{};
  handle_.reset(rd_kafka_new(role.type, conf.get(), error.data(), error.size()));
  if (!handle_) throw FatalError(fmt::format("cannot connect to Kafka: {}", error.data()));
  std::ignore = conf.release();
  if (tokens_) tokens_->start(get());
}

Client::~Client() {
  if (tokens_) tokens_->stop();
}

void Client::note_error(rd_kafka_resp_err_t error, const char* reason) {
  if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;
  const detail::Lock lock(mutex_);
  if (is_refused_) return;
  last_error_ = redact(reason);
  if (!advice_on_trust_.empty() && last_error_.find("certificate verify failed") != std::string::npos)
    last_error_ += ". " + advice_on_trust_;
  const bool is_refusal = error == RD_KAFKA_RESP_ERR__AUTHENTICATION || error == RD_KAFKA_RESP_ERR__SSL;
  is_refused_ = error == RD_KAFKA_RESP_ERR__FATAL || (is_refusal && answers_ == 0);
}

void Client::warn(const std::string& message) {
  warnings_.warn(fmt::format("Kafka at {}: {}", brokers_, message.empty() ? last_error() : message));
}

std::string Client::last_error() {
  const detail::Lock lock(mutex_);
  return last_error_;
}

void Client::poll(std::chrono::milliseconds time) {
  rd_kafka_poll(get(), static_cast<int>(time.count()));
  const detail::Lock lock(mutex_);
  if (is_refused_) throw FatalError(fmt::format("Kafka at {} refuses this client: {}", brokers_, last_error_));
}

std::optional<std::vector<Partition>> Client::find_partitions(const std::string& topic,
                                                              std::chrono::milliseconds time) {
  const Topic handle(rd_kafka_topic_new(get(), topic.c_str(), nullptr));
  const rd_kafka_metadata_t* found = nullptr;
  const bool has_answer = handle && rd_kafka_metadata(get(), 0, handle.get(), &found, static_cast<int>(time.count())) ==
                                        RD_KAFKA_RESP_ERR_NO_ERROR;
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(found);
  poll({});
  if (!has_answer || metadata->topic_cnt != 1) return std::nullopt;
  const rd_kafka_metadata_topic_t& described = *metadata->topics;
  const detail::Lock lock(mutex_);
  ++answers_;
  if (described.err != RD_KAFKA_RESP_ERR_NO_ERROR || described.partition_cnt == 0) {
    note_topic_error(
        topic, described.err == RD_KAFKA_RESP_ERR_NO_ERROR ? RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE : described.err);
    return std::nullopt;
  }
  known_topics_.insert(topic);
  std::vector<Partition> partitions;
  for (const auto& each : std::span(described.partitions, static_cast<std::size_t>(described.partition_cnt)))
    partitions.emplace_back(topic, each.id);
  return partitions;
}

/// Throws `FatalError` if waiting is of no use.
void Client::note_topic_error(const std::string& topic, rd_kafka_resp_err_t error) {
  // A broker hears of a new topic after a while, and until then says of it what it says of a mistyped name.
  constexpr std::chrono::seconds kNewTopicTimeout{10};
  last_error_ = fmt::format("the topic \"{}\": {}", topic, rd_kafka_err2str(error));
  if (known_topics_.contains(topic)) return;
  const std::string refusal = fmt::format("cannot use the topic \"{}\" at {}", topic, brokers_);
  if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION)
    throw FatalError(fmt::format("{}: {}", refusal, rd_kafka_err2str(error)));
  if (error != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    missing_since_.erase(topic);
    return;
  }
  const SteadyClock::time_point now = SteadyClock::now();
  if (now - missing_since_.try_emplace(topic, now).first->second < kNewTopicTimeout) return;
  throw FatalError(fmt::format("{}: it does not exist, and was not created within {} s. Check its name, or create it",
                               refusal, kNewTopicTimeout.count()));
}

std::vector<Partition> Client::require_partitions(const std::string& topic) {
  constexpr RetryPolicy kWhileUnreachable{
      .attempts = RetryPolicy::kNoLimit, .longest_delay = Duration(500), .give_up_after = Duration(10'000)};
  Backoff backoff(kWhileUnreachable);
  std::uint64_t answers = 0;
  while (true) {
    // A short wait can be interrupted sooner, and a slow broker needs a longer one.
    const std::chrono::seconds timeout(std::min(backoff.failures() + 1, 4));
    if (auto partitions = find_partitions(topic, timeout)) return *std::move(partitions);
    detail::Lock lock(mutex_);
    const bool has_answered = answers != answers_;
    answers = answers_;
    const std::string fault = fmt::format("cannot reach Kafka at {}: {}", brokers_, last_error_);
    lock.unlock();
    if (has_answered) {
      warn("");
      backoff = Backoff(kWhileUnreachable);
      Until().sleep_for(kWhileUnreachable.longest_delay);
    } else {
      backoff.wait_or_fail(fault);
    }
  }
}

Offsets Client::find_ends(const std::vector<Partition>& partitions, std::chrono::milliseconds time) const {
  Offsets wanted;
  for (const Partition& partition : partitions) wanted[partition] = RD_KAFKA_OFFSET_END;
  const PartitionList list = to_list(wanted);
  if (rd_kafka_offsets_for_times(get(), list.get(), static_cast<int>(time.count())) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return {};
  Offsets ends;
  for (const auto& each : std::span(list->elems, static_cast<std::size_t>(list->cnt))) {
    if (each.err == RD_KAFKA_RESP_ERR_NO_ERROR && each.offset >= 0) ends[{each.topic, each.partition}] = each.offset;
  }
  return ends;
}

}  // namespace millrace::kafka
