#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/base/byte_size.h"
#include "millrace/base/clock.h"
#include "millrace/base/kv.h"
#include "millrace/options/flags.h"
#include "millrace/transforms/map.h"

// This header reads and writes Apache Kafka, for programs that link Millrace::kafka.
namespace millrace {
namespace kafka {

/// One record of a topic, as it is read or is to be written.
struct Record {
  std::optional<Bytes> key{};
  Bytes value{};
  bool is_tombstone = false;  ///< It has no value at all.
  std::vector<KV<std::string, Bytes>> headers{};

  // Writing ignores these four.
  std::string topic{};
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  Timestamp time{};

  /// The indexes of those `headers` that have no value at all, as opposed to an empty one. Writing heeds them too.
  std::vector<std::uint32_t> null_headers{};

  friend bool operator==(const Record&, const Record&) = default;
};

/// One of librdkafka's settings, such as {"security.protocol", "SASL_SSL"}.
struct Setting {
  std::string name;
  std::string value;
};

/// A setting, such as a password, that is never logged or sent to a runner.
struct SecretSetting : Setting {};

/// A token for a login by SASL/OAUTHBEARER. It is never stored, logged or sent to a runner.
struct Token {
  std::string value{};
  Timestamp expires_at{};
  std::vector<KV<std::string, std::string>> extensions{};  ///< One example is Confluent Cloud's `logicalCluster`.
};

/// Says where the brokers are, and how to log in to them.
struct Cluster {
  std::string brokers{};  ///< Each is HOST:PORT, with commas between several.
  std::vector<Setting> settings{};
  std::vector<SecretSetting> secret_settings{};  ///< In code, secrets may as well be among the other settings.

  /// If set, clients log in with its tokens, over TLS. It is called again when half of a token's life is left, and
  /// perhaps by several threads at once.
  std::function<Token()> get_token{};

  /// Adds `--brokers`, and `--kafka_setting` and the secret `--kafka_secret`, each NAME=VALUE and repeatable.
  void declare(Flags& flags);
};

/// The settings of `KafkaIO::read`.
struct ReadOptions {
  Cluster cluster{};
  std::vector<std::string> topics{};

  /// If set, a new job starts from this group's offsets, and offsets are committed to it once results are.
  std::string group{};

  /// A new job whose group has no offsets starts at the end of each partition. By default it starts at the beginning.
  bool starts_at_end = false;

  /// Returns a record's timestamp. By default a record has the one that Kafka stores.
  std::function<Timestamp(const Record&)> time_of{};

  /// How far a record may be behind the latest of its own partition without being late.
  Duration max_out_of_order{5'000};

  std::size_t readers = 16;  ///< The partitions are dealt among this many readers. It is fixed when a job first starts.
  bool accept_lost_state = false;  ///< Go on from the group's offsets, though the state that goes with them is missing.
  bool accept_lost_records = false;  ///< Go on, though a log has lost records or been replaced. None is read twice.

  /// A partition that has been quiet for this long stops holding the watermark, and what it gets afterwards may be
  /// late. By default it is waited for, unless the broker stamps its records.
  std::optional<Duration> idle_after{};

  /// Adds the cluster's options, `--topic`, and one for each other field but `time_of`.
  void declare(Flags& flags);
};

/// The settings of a sink that is `exactly_once`.
struct ExactlyOnceOptions {
  std::size_t shards = 4;  ///< Keys are dealt among this many producers, each with its own transactions.

  /// Each shard's `transactional.id`, and the group that records its progress, start with this. ACLs may need another.
  std::string id_prefix = "millrace-";

  /// Write the records that a checkpoint holds, though Kafka no longer says whether they have been written.
  bool accept_duplicates = false;

  /// Leave out, with a warning, any record that is larger. It frees a job whose checkpoint holds one that is refused.
  std::optional<ByteSize> drop_records_over{};

  /// Adds `--kafka_shards`, `--kafka_id_prefix`, `--accept_duplicates` and `--drop_records_over`.
  void declare(Flags& flags);
};

}  // namespace kafka

/// Reads and writes Apache Kafka. Link `Millrace::kafka`.
class KafkaIO {
 public:
  /// The transform that `KafkaIO::read` returns.
  class Read : public LibraryTransform {
   public:
    Read(kafka::ReadOptions options, SourceLine line)
        : LibraryTransform("ReadKafka", line), options_(std::move(options)) {}
    PCollection<kafka::Record> expand(const PBegin& pipeline) const;

   private:
    kafka::ReadOptions options_;
  };

  /// The transform that `KafkaIO::write` returns. It takes strings, `Bytes`, a `KV` of those, or records.
  class Write : public LibraryTransform {
   public:
    Write(kafka::Cluster cluster, std::string topic, SourceLine line)
        : LibraryTransform("WriteKafka", line), cluster_(std::move(cluster)), topic_(std::move(topic)) {}

    /// Readers of committed records then see each record exactly once, if the job takes checkpoints. Records are
    /// written in transactions, after a checkpoint holds them.
    [[nodiscard]] Write exactly_once(kafka::ExactlyOnceOptions options = {}) const {
      Write changed = *this;
      changed.exactly_once_ = std::move(options);
      return changed;
    }

    PDone expand(const PCollection<kafka::Record>& records) const;

    template <class T>
    auto expand(const PCollection<T>& elements) const {
      if constexpr (kIsText<T>) {
        return expand(elements | Map([](T value) { return kafka::Record{.value = Bytes(std::move(value))}; }));
      } else if constexpr (requires { requires kIsText<typename T::Key> && kIsText<typename T::Value>; }) {
        return expand(elements | Map([](T pair) {
                        return kafka::Record{Bytes(std::move(pair.key)), Bytes(std::move(pair.value))};
                      }));
      } else {
        static_assert(
            detail::kNever<T>,
            "KafkaIO::write needs a PCollection of std::string or Bytes, of a KV of those, or of kafka::Record.");
        return detail::Rejected{};
      }
    }

   private:
    template <class T>
    static constexpr bool kIsText = std::is_same_v<T, std::string> || std::is_same_v<T, Bytes>;

    kafka::Cluster cluster_;
    std::string topic_;
    std::optional<kafka::ExactlyOnceOptions> exactly_once_;
  };

  /// The topics' records, each partition's in order, as an unbounded collection.
  static Read read(kafka::ReadOptions options, SourceLine line = SourceLine::current()) {
    return {std::move(options), line};
  }

  /// Writes each record at least once, and each key's records in the order in which they come.
  static Write write(kafka::Cluster cluster, std::string topic, SourceLine line = SourceLine::current()) {
    return {std::move(cluster), std::move(topic), line};
  }
};

/// Lets an option be a Kafka setting, written as NAME=VALUE.
template <>
struct FlagText<kafka::Setting> {
  static kafka::Setting parse(std::string_view text);
  static std::string format(const kafka::Setting& setting) { return setting.name + "=" + setting.value; }
};

/// Lets an option be a Kafka setting that holds a secret.
template <>
struct FlagText<kafka::SecretSetting> : FlagText<kafka::Setting> {
  static kafka::SecretSetting parse(std::string_view text);
};

}  // namespace millrace
