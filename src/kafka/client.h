#pragma once

#include <librdkafka/rdkafka.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "millrace/base/retry.h"
#include "millrace/kafka.h"

namespace millrace::kafka {

template <auto Destroy>
struct Destroyer {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};

template <class T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;
using Message = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

/// A topic, and a number.
using Partition = std::pair<std::string, std::int32_t>;
using Offsets = std::map<Partition, std::int64_t>;

PartitionList to_list(const Offsets& offsets);

/// A handle of librdkafka's, which logs through us and remembers what last went wrong. Thread-safe.
class Client {
 public:
  struct Role {
    rd_kafka_type_t type;
    std::vector<Setting> defaults{};  ///< The user's settings replace these.
    std::vector<Setting> fixed{};     ///< They may not change these.
    void (*on_delivery)(rd_kafka_t*, const rd_kafka_message_t*, void*) = nullptr;
  };

  /// Throws `std::invalid_argument`, and connects to nothing.
  static void check(const Cluster& cluster, const Role& role);

  Client(const Cluster& cluster, const Role& role);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  rd_kafka_t* get() const { return handle_; }

  /// Empty if no broker answers in time. Throws `FatalError` for a topic that is missing or forbidden.
  std::optional<std::vector<Partition>> find_partitions(const std::string& topic, std::chrono::milliseconds time);

  /// The same, but it waits for a broker that is slow or not ready, or throws with the reason why none answers.
  std::vector<Partition> require_partitions(const std::string& topic);

  /// The offset after each partition's last committed record. One whose leader does not answer is left out.
  Offsets find_ends(const std::vector<Partition>& partitions, std::chrono::milliseconds time) const;

  /// Serves callbacks. Throws `FatalError` if the credentials are refused and have never worked.
  void poll(std::chrono::milliseconds time);

  void warn(const std::string& message);

 private:
  static Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> configure(const Cluster& cluster, const Role& role);
  void note_error(rd_kafka_resp_err_t error, const char* reason);

  std::string brokers_;
  std::mutex mutex_;
  std::string last_error_ = "no broker answers";
  bool is_refused_ = false;
  std::set<std::string> known_topics_;
  RetryWarnings warnings_;
  rd_kafka_t* handle_ = nullptr;
};

}  // namespace millrace::kafka
