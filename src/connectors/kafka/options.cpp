#include <algorithm>
#include <stdexcept>

#include "millrace/kafka.h"

namespace millrace {

kafka::SecretSetting FlagText<kafka::SecretSetting>::parse(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) throw std::invalid_argument("NAME=VALUE");
  return {{std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))}};
}

kafka::Setting FlagText<kafka::Setting>::parse(std::string_view text) {
  kafka::Setting setting = FlagText<kafka::SecretSetting>::parse(text);
  for (const char* word : {"password", "passphrase", "secret", "key.pem", "jaas", "oauthbearer.config"}) {
    // A plain option is sent to the runner, which stores it with the job.
    if (setting.name.find(word) != std::string::npos)
      throw std::invalid_argument("a setting that is not secret; give this one as --kafka_secret");
  }
  return setting;
}

void kafka::Cluster::declare(Flags& flags) {
  Flag& hosts = flags.add("brokers", brokers, "Kafka's HOST:PORT, with commas between several");
  if (brokers.empty()) hosts.required();
  flags.add("kafka_setting", settings, "One of librdkafka's, as NAME=VALUE");
  flags.add("kafka_secret", secret_settings, "The same, for a password or a key").secret();
}

void kafka::ReadOptions::declare(Flags& flags) {
  cluster.declare(flags);
  Flag& topic = flags.add("topic", topics, "A topic to read");
  if (topics.empty()) topic.required();
  flags.add("group", group, "The consumer group to start from, and to commit offsets to");
  flags.add("starts_at_end", starts_at_end, "For a new job whose group has no offsets");
  flags.add("max_out_of_order", max_out_of_order, "How far a record may be behind the latest of its partition");
  flags.add("idle_after", idle_after, "Stop waiting for a partition that has been quiet for this long");
  flags.add("readers", readers, "How many parts the partitions are dealt into");
  flags.add("accept_lost_state", accept_lost_state,
            "Go on from the group's offsets, though the state for them is missing");
  flags.add("accept_lost_records", accept_lost_records, "Go on, though a log has lost records or been replaced");
}

void kafka::ExactlyOnceOptions::declare(Flags& flags) {
  flags.add("kafka_shards", shards, "How many producers write transactions at once");
  flags.add("kafka_id_prefix", id_prefix, "The start of the sink's transactional ids and groups");
  flags.add("accept_duplicates", accept_duplicates, "Write a checkpoint's records, though they may have been written");
  flags.add("drop_records_over", drop_records_over, "Leave out any record that is larger than this");
}

}  // namespace millrace
