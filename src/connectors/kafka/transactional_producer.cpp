#include "connectors/kafka/transactional_producer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <sstream>
#include <utility>

#include "connectors/kafka/admin.h"
#include "connectors/kafka/group.h"
#include "millrace/io/transactional_sink.h"

namespace millrace::kafka {
namespace {

/// librdkafka's calls cannot be interrupted, so each is given this long, and then resumed.
constexpr int kSliceMs = 500;

/// A request that starts again when it is repeated needs time for a slow broker's answer.
constexpr Duration kWholeRequest{3'000};

constexpr std::string_view kMarkerWord = "millrace";

bool is_denial(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
         error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
         error == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED ||
         error == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
}

/// Whether the same records and settings would meet the error again.
bool is_permanent(rd_kafka_resp_err_t error) {
  constexpr std::array kPermanent{RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                                  RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE,
                                  RD_KAFKA_RESP_ERR_INVALID_RECORD,
                                  RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP,
                                  RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT,
                                  RD_KAFKA_RESP_ERR_INVALID_GROUP_ID,
                                  RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION,
                                  RD_KAFKA_RESP_ERR_POLICY_VIOLATION,
                                  RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION,
                                  RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE,
                                  RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT,
                                  RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE};
  return is_denial(error) || std::ranges::count(kPermanent, error) != 0;
}

/// A cluster's settings may be shared with a source that reads uncommitted records, or has a group of its own.
Cluster for_marker_reader(Cluster cluster) {
  std::erase_if(cluster.settings,
                [](const Setting& setting) { return setting.name == "isolation.level" || setting.name == "group.id"; });
  return cluster;
}

}  // namespace

Role transactional_role(const std::string& id) {
  Role role = producer_role();
  // A broker turns a transaction away until it has finished with the one before, which takes only milliseconds.
  role.defaults.push_back({"retry.backoff.ms", "10"});
  role.fixed = {{"transactional.id", id}, {"delivery.report.only.error", "true"}};
  return role;
}

Role TransactionalProducer::role_for(const std::string& id) {
  Role role = transactional_role(id);
  role.on_delivery = [](rd_kafka_t*, const rd_kafka_message_t* message, void*) {
    TransactionalProducer& self = *static_cast<TransactionalProducer*>(message->_private);
    if (self.delivery_error_ == RD_KAFKA_RESP_ERR_NO_ERROR || is_permanent(message->err))
      self.delivery_error_ = message->err;
    if (is_permanent(message->err)) self.largest_failed_value_ = std::max(self.largest_failed_value_, message->len);
  };
  return role;
}

TransactionalProducer::TransactionalProducer(Cluster cluster, std::string topic, std::string id,
                                             RetryWarnings& warnings)
    : cluster_(std::move(cluster)),
      topic_name_(std::move(topic)),
      id_(std::move(id)),
      warnings_(warnings),
      client_(cluster_, role_for(id_)),
      topic_(open_topic(client_, topic_name_)) {
  int attempts = 0;
  wait_until([&] {
    if (attempts != 0) Until().sleep_for(Duration(100));
    return client_.find_partitions(topic_name_, std::min(++attempts * Duration(kSliceMs), kWholeRequest)).has_value();
  });
}

/// An open transaction would hold up the topic's readers until it timed out.
TransactionalProducer::~TransactionalProducer() {
  if (is_in_transaction_) rd_kafka_error_destroy(rd_kafka_abort_transaction(client_.get(), kSliceMs));
}

std::optional<Marker> TransactionalProducer::take_over() {
  // A reader of committed records waits for an offset that a transaction has yet to settle. It connects meanwhile.
  Client consumer(for_marker_reader(cluster_),
                  {RD_KAFKA_CONSUMER,
                   {},
                   {{"group.id", id_}, {"isolation.level", "read_committed"}, {"enable.auto.commit", "false"}}});
  wait_until([this] { return has_succeeded(rd_kafka_init_transactions(client_.get(), kSliceMs)); });
  return read_marker(consumer);
}

std::optional<Marker> TransactionalProducer::read_marker(Client& consumer) {
  PartitionList list;
  wait_until([&] {
    list = to_list({{{topic_name_, 0}, RD_KAFKA_OFFSET_INVALID}});
    rd_kafka_resp_err_t error = rd_kafka_committed(consumer.get(), list.get(), static_cast<int>(kWholeRequest.count()));
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = list->elems->err;
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return true;
    // If the search for the group's coordinator is denied, the call only times out, and the reason comes as a message.
    while (const Message message{rd_kafka_consumer_poll(consumer.get(), 0)}) {
      if (is_permanent(message->err)) error = message->err;
    }
    if (is_permanent(error)) fail(error, rd_kafka_err2str(error));
    Until().sleep_for(Duration(100));
    return false;
  });
  const rd_kafka_topic_partition_t& stored = *list->elems;
  if (stored.offset < 0) return std::nullopt;
  std::istringstream metadata(
      std::string(std::string_view(static_cast<const char*>(stored.metadata), stored.metadata_size)));
  std::string word;
  std::uint64_t run = 0;
  Duration::rep milliseconds = 0;
  if (!(metadata >> word >> run >> milliseconds) || word != kMarkerWord) {
    throw FatalError(fmt::format(
        "the group {} has an offset that the job did not commit, in place of its record of what it has written to "
        "\"{}\". Delete the group, and resume",
        id_, topic_name_));
  }
  return Marker{stored.offset, run, Timestamp(Duration(milliseconds))};
}

std::optional<Duration> TransactionalProducer::find_marker_retention() {
  const std::optional<std::string> text = find_broker_setting(client_, "offsets.retention.minutes", kWholeRequest);
  if (!text) fail(RD_KAFKA_RESP_ERR__TIMED_OUT, "no broker says how long it keeps offsets");
  std::int32_t minutes = 0;
  if (std::from_chars(text->data(), text->data() + text->size(), minutes).ec != std::errc()) return std::nullopt;
  return std::chrono::minutes(minutes);
}

void TransactionalProducer::begin() {
  wait_until([this] { return has_succeeded(rd_kafka_begin_transaction(client_.get())); });
  is_in_transaction_ = true;
}

void TransactionalProducer::send(UnpackedRecord& record) {
  if (!is_in_transaction_) begin();
  for (bool has_emptied_queue = false;; has_emptied_queue = true) {
    const Error error = produce(client_, topic_, record.view, record.headers, this);
    if (!error) return;
    const rd_kafka_resp_err_t code = rd_kafka_error_code(error.get());
    const bool is_queue_full = code == RD_KAFKA_RESP_ERR__QUEUE_FULL;
    if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || (is_queue_full && has_emptied_queue)) {
      throw FatalError(
          fmt::format("cannot write a record of {} bytes to \"{}\": {}, or be left out by drop_records_over",
                      record.size, topic_name_, kOverClientLimits));
    }
    // If the transaction has failed, the delivery reports say why.
    await_deliveries(0);
    if (!is_queue_full) fail(code, rd_kafka_error_string(error.get()));
  }
}

void TransactionalProducer::await_deliveries(std::size_t most_left) {
  const auto count_left = [this] { return static_cast<std::size_t>(rd_kafka_outq_len(client_.get())); };
  // A slow broker is waited for as long as it takes some records.
  for (std::size_t left = count_left(); left > most_left; left = count_left()) {
    wait_until([&] {
      rd_kafka_flush(client_.get(), 1);
      throw_if_failed();
      return count_left() < left;
    });
  }
  throw_if_failed();
}

void TransactionalProducer::commit(const Marker& marker) {
  if (!is_in_transaction_) begin();
  const PartitionList offsets = to_list({{{topic_name_, 0}, marker.last_batch}});
  set_metadata(client_, offsets,
               fmt::format("{} {} {}", kMarkerWord, marker.run, marker.committed_at.time_since_epoch().count()));
  const Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy> group(
      rd_kafka_consumer_group_metadata_new(id_.c_str()));
  wait_until([&] {
    return has_succeeded(rd_kafka_send_offsets_to_transaction(client_.get(), offsets.get(), group.get(),
                                                              static_cast<int>(kWholeRequest.count())));
  });
  await_deliveries(0);
  wait_until([this] { return has_succeeded(rd_kafka_commit_transaction(client_.get(), kSliceMs)); });
  is_in_transaction_ = false;
}

void TransactionalProducer::wait_until(const std::function<bool()>& attempt) {
  constexpr std::chrono::seconds kWarnAfter{5};
  constexpr std::chrono::seconds kGiveUpAfter{20};
  const SteadyClock::time_point start = SteadyClock::now();
  while (!attempt()) {
    if (Until().is_over()) throw Interrupted();
    const SteadyClock::duration waited = SteadyClock::now() - start;
    if (waited > kGiveUpAfter) fail(RD_KAFKA_RESP_ERR__TIMED_OUT, client_.last_error());
    if (waited > kWarnAfter) warnings_.warn(fmt::format("Kafka at {}: {}", cluster_.brokers, client_.last_error()));
  }
}

bool TransactionalProducer::has_succeeded(rd_kafka_error_t* result) {
  const Error error(result);
  if (!error) return true;
  throw_if_failed();
  if (rd_kafka_error_is_retriable(result) != 0) {
    Until().sleep_for(Duration(10));
    return false;
  }
  // The call may have failed only because records did, and their reports may still be on the way.
  rd_kafka_flush(client_.get(), kSliceMs);
  throw_if_failed();
  fail(rd_kafka_error_code(result), rd_kafka_error_string(result));
}

void TransactionalProducer::throw_if_failed() {
  rd_kafka_poll(client_.get(), 0);
  std::array<char, 512> cause{};
  if (const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client_.get(), cause.data(), cause.size()))
    fail(fatal, cause.data());
  if (delivery_error_ == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  // One record's failure purges the rest, whose reports may come first.
  rd_kafka_flush(client_.get(), kSliceMs);
  if (delivery_error_ == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
    throw FatalError(fmt::format("{}. To go on without such records, set drop_records_over",
                                 explain_refusal(topic_name_, delivery_error_, largest_failed_value_)));
  }
  if (!is_permanent(delivery_error_)) {
    // The records may have been purged because the transaction failed. This call is out of turn, and so only says why.
    const Error failure(rd_kafka_begin_transaction(client_.get()));
    if (failure && rd_kafka_error_txn_requires_abort(failure.get()) != 0)
      fail(rd_kafka_error_code(failure.get()), rd_kafka_error_string(failure.get()));
  }
  fail(delivery_error_, rd_kafka_err2str(delivery_error_));
}

void TransactionalProducer::fail(rd_kafka_resp_err_t error, std::string_view cause) const {
  std::string message = fmt::format("cannot write to \"{}\" at {}: {}", topic_name_, cluster_.brokers, cause);
  if (!is_permanent(error)) throw ServiceUnavailable(message);
  if (message.ends_with('.')) message.pop_back();
  if (is_denial(error)) {
    message += fmt::format(
        ". It takes Write and Read on the topic, Write on the transactional id {0}, and Read on the group {0}; "
        "id_prefix sets how those two start",
        id_);
  }
  if (error == RD_KAFKA_RESP_ERR_INVALID_RECORD) message += ". If the topic is compacted, every record needs a key";
  throw FatalError(message);
}

}  // namespace millrace::kafka
