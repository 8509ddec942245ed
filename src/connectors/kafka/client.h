#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/settings.h"
#include "connectors/kafka/token_refresher.h"
#include "millrace/base/mutex.h"
#include "millrace/base/retry.h"
#include "millrace/kafka.h"

namespace millrace::kafka {

/// A topic's name, and a partition's number within it.
using Partition = std::pair<std::string, std::int32_t>;
using Offsets = std::map<Partition, std::int64_t>;

PartitionList to_list(const Offsets& offsets);

/// A handle of librdkafka's, which logs through us and remembers what last went wrong. Thread-safe.
class Client {
 public:
  Client(const Cluster& cluster, const Role& role);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  rd_kafka_t* get() const { return handle_.get(); }

  /// Returns nothing if no broker answers in time, or the topic is not ready. Throws `FatalError` for a topic that is
  /// forbidden, or has been missing for longer than a new one takes to become known.
  std::optional<std::vector<Partition>> find_partitions(const std::string& topic, std::chrono::milliseconds time);

  /// Finds the partitions too, but waits for a topic or a broker that is not ready, or throws with the reason why none
  /// answers.
  std::vector<Partition> require_partitions(const std::string& topic);

  /// The offset after each partition's last committed record. One whose leader does not answer is left out.
  Offsets find_ends(const std::vector<Partition>& partitions, std::chrono::milliseconds time) const;

  /// Serves callbacks. Throws `FatalError` if the credentials are refused and have never worked.
  void poll(std::chrono::milliseconds time);

  void warn(const std::string& message);
  std::string last_error();

 private:
  static void destroy_handle(rd_kafka_t* handle) {
    rd_kafka_destroy_flags(handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
  }

  void note_error(rd_kafka_resp_err_t error, const char* reason);
  void note_topic_error(const std::string& topic, rd_kafka_resp_err_t error) MILLRACE_REQUIRES(mutex_);
  std::string redact(std::string_view text) const { return tokens_ ? tokens_->redact(text) : std::string(text); }

  std::string brokers_;
  std::string advice_on_trust_;
  std::unique_ptr<TokenRefresher> tokens_;

  detail::Mutex mutex_;
  std::string last_error_ MILLRACE_GUARDED_BY(mutex_) = "no broker answers";
  bool is_refused_ MILLRACE_GUARDED_BY(mutex_) = false;
  std::set<std::string> known_topics_ MILLRACE_GUARDED_BY(mutex_);
  std::map<std::string, SteadyClock::time_point> missing_since_ MILLRACE_GUARDED_BY(mutex_);

  // How often a broker has described a topic, if only to say that it is not ready.
  std::uint64_t answers_ MILLRACE_GUARDED_BY(mutex_) = 0;

  RetryWarnings warnings_;
  Owned<rd_kafka_t, destroy_handle> handle_;  // It comes last, since its threads use the rest.
};

}  // namespace millrace::kafka
