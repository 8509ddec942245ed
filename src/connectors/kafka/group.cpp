#include "connectors/kafka/group.h"

#include <fmt/format.h>

#include <cstring>
#include <functional>
#include <span>

namespace millrace::kafka {
namespace {

constexpr std::string_view kStateMark = "millrace: goes with a checkpoint";
/// One request cannot be interrupted, so it is kept short, and repeated.
constexpr std::chrono::milliseconds kRequestTimeout{5'000};

std::span<rd_kafka_topic_partition_t> elements_of(const PartitionList& list) {
  return {list->elems, static_cast<std::size_t>(list->cnt)};
}

/// Calls `attempt` until it returns no fault, or 30 s have passed. A cluster that has just started, or is moving a
/// group or a partition, turns requests away for a while.
void persist(const std::function<std::optional<std::string>()>& attempt) {
  Backoff backoff(
      {.attempts = RetryPolicy::kNoLimit, .longest_delay = Duration(1'000), .give_up_after = Duration(30'000)});
  while (const std::optional<std::string> fault = attempt()) backoff.wait_or_fail(*fault);
}

bool is_refusal(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
         error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || error == RD_KAFKA_RESP_ERR_INVALID_GROUP_ID;
}

PartitionList fetch_group_offsets(Client& client, const std::string& group, const Offsets& partitions) {
  PartitionList list;
  persist([&]() -> std::optional<std::string> {
    list = to_list(partitions);
    rd_kafka_resp_err_t error = rd_kafka_committed(client.get(), list.get(), static_cast<int>(kRequestTimeout.count()));
    for (const rd_kafka_topic_partition_t& each : elements_of(list)) {
      if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = each.err;
    }
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return std::nullopt;
    std::string fault = fmt::format("cannot get the offsets of the group \"{}\": {}", group, rd_kafka_err2str(error));
    if (is_refusal(error)) throw FatalError(fault);
    return fault;
  });
  return list;
}

/// Replaces those of `start` that the group has. Returns whether it has any.
bool take_group_offsets(Client& client, const ReadOptions& options, bool keeps_state, Offsets& start) {
  const PartitionList list = fetch_group_offsets(client, options.group, start);
  bool has_any = false;
  for (const rd_kafka_topic_partition_t& each : elements_of(list)) {
    if (each.offset < 0) continue;
    if (keeps_state && !options.accept_lost_state &&
        std::string_view(static_cast<const char*>(each.metadata), each.metadata_size) == kStateMark) {
      throw FatalError(fmt::format(
          "the offsets of the group \"{}\" go with state that this job did not resume from, so going on would give "
          "wrong results. Give the --checkpoint_dir that was last used; or rebuild the state under another group; or "
          "set accept_lost_state",
          options.group));
    }
    start[{each.topic, each.partition}] = each.offset;
    has_any = true;
  }
  return has_any;
}

}  // namespace

Role consumer_role(const ReadOptions& options, std::size_t partition_bytes) {
  // Each partition has a queue of its own, to which librdkafka applies these limits. A quarter of the memory is for
  // queued records, and an eighth for the fetch that overshoots that. The rest is for what librdkafka keeps about each
  // record, which its limit in bytes leaves out.
  constexpr std::size_t kBytesAboutARecord = 400;
  constexpr std::size_t kUsualQueuedRecords = 100'000;
  const std::size_t queued_records =
      partition_bytes < kUsualPartitionMemory.bytes ? partition_bytes / 2 / kBytesAboutARecord : kUsualQueuedRecords;
  return {RD_KAFKA_CONSUMER,
          {{"queued.max.messages.kbytes", std::to_string(partition_bytes / 4 / 1'024)},
           {"max.partition.fetch.bytes", std::to_string(partition_bytes / 8)},
           {"queued.min.messages", std::to_string(queued_records)},
           {"fetch.queue.backoff.ms", "10"},
           {"fetch.wait.max.ms", "100"},
           {"check.crcs", "true"}},
          {{"group.id", options.group.empty() ? "millrace" : options.group},
           {"enable.auto.commit", "false"},
           {"enable.auto.offset.store", "false"},
           {"enable.partition.eof", "true"},
           {"auto.offset.reset", "error"}}};
}

void set_metadata(const Client& client, const PartitionList& list, std::string_view metadata) {
  for (rd_kafka_topic_partition_t& each : elements_of(list)) {
    each.metadata = std::memcpy(rd_kafka_mem_malloc(client.get(), metadata.size()), metadata.data(), metadata.size());
    each.metadata_size = metadata.size();
  }
}

std::optional<std::string> commit_offsets(Client& client, const Offsets& offsets, bool go_with_state) {
  const PartitionList list = to_list(offsets);
  if (go_with_state) set_metadata(client, list, kStateMark);
  // The reply comes on a queue of its own, since librdkafka's own wait has no limit.
  const Queue replies(rd_kafka_queue_new(client.get()));
  rd_kafka_resp_err_t error = rd_kafka_commit_queue(client.get(), list.get(), replies.get(), nullptr, nullptr);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const Owned<rd_kafka_event_t, rd_kafka_event_destroy> reply(
        rd_kafka_queue_poll(replies.get(), static_cast<int>(kRequestTimeout.count())));
    error = reply ? rd_kafka_event_error(reply.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  }
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return std::nullopt;
  return fmt::format("cannot commit offsets: {}{}", rd_kafka_err2str(error),
                     error == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID ? " (other consumers are in the group)" : "");
}

Offsets find_start(const ReadOptions& options, bool keeps_state) {
  Client client(options.cluster, consumer_role(options));
  Offsets start;
  std::vector<Partition> partitions;
  for (const std::string& topic : options.topics)
    std::ranges::move(client.require_partitions(topic), std::back_inserter(partitions));
  for (const Partition& partition : partitions) start[partition] = RD_KAFKA_OFFSET_BEGINNING;
  if ((!options.group.empty() && take_group_offsets(client, options, keeps_state, start)) || !options.starts_at_end)
    return start;

  Offsets ends;
  persist([&] {
    ends = client.find_ends(partitions, kRequestTimeout);
    return ends.size() == start.size() ? std::nullopt
                                       : std::optional<std::string>("cannot find the end of every partition");
  });
  // They are committed at once, or a crash before the first commit would skip what had come since.
  if (!options.group.empty()) persist([&] { return commit_offsets(client, ends, false); });
  return ends;
}

}  // namespace millrace::kafka
