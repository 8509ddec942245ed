#include "connectors/kafka/consumer.h"

#include <algorithm>
#include <utility>

#include "connectors/kafka/admin.h"
#include "connectors/kafka/group.h"
#include "millrace/base/log.h"

namespace millrace::kafka {
namespace {

constexpr Duration kMetadataInterval{1'000};
constexpr Duration kMetadataTimeout{3'000};

Duration steady_time() { return std::chrono::ceil<Duration>(SteadyClock::now().time_since_epoch()); }

}  // namespace

bool Consumer::Metadata::is_recent() const { return SteadyClock::now() - began_at < 3 * kMetadataInterval; }

Consumer::Consumer(ReadOptions options, bool keeps_state, bool is_sole_process, std::size_t buffer_bytes)
    : options_(std::move(options)),
      keeps_state_(keeps_state),
      is_sole_process_(is_sole_process),
      buffer_bytes_(buffer_bytes),
      client_(std::make_unique<Client>(options_.cluster, consumer_role(options_))),
      parts_({.max_out_of_order = options_.max_out_of_order,
              .idle_after = options_.idle_after,
              .poll_interval = kMetadataInterval,
              .has_all_readers = is_sole_process}),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Consumer::~Consumer() {
  thread_ = {};
  const auto fault = uncommitted_.empty() ? std::nullopt : commit_offsets(*client_, uncommitted_, keeps_state_);
  if (fault) log(LogLevel::kWarning, *fault);
}

void Consumer::run(const std::stop_token& stop) {
  try {
    do {
      refresh_metadata();
      signals_.notify_all();
      write_commits();
    } while (Until{stop}.wait_for(kMetadataInterval));
  } catch (...) {
    const detail::Lock lock(mutex_);
    failure_ = std::current_exception();
  }
  signals_.notify_all();
}

void Consumer::refresh_metadata() {
  Metadata next{.time = wall_time(), .began_at = SteadyClock::now()};
  detail::Lock lock(mutex_);
  if (broker_epoch_ != kMinTimestamp) next.broker_time = broker_epoch_ + steady_time();
  lock.unlock();

  for (const std::string& topic : options_.topics) {
    const auto partitions = client_->find_partitions(topic, kMetadataTimeout);
    if (!partitions) return client_->warn("");
    next.partitions.insert(next.partitions.end(), partitions->begin(), partitions->end());
  }
  if (!has_fitted_queues_) fit_queues_to(next.partitions.size());
  const std::map<std::string, std::string> ids = find_topic_ids(*client_, options_.topics, kMetadataTimeout);
  if (ids.size() != options_.topics.size()) return client_->warn("the topics cannot be described");
  next.ends = find_high_watermarks(*client_, next.partitions, kMetadataTimeout);
  ask_how_records_are_stamped();
  if (!is_sole_process_ && parts_.latest_time() == kMinTimestamp) sample_time(next);

  lock.lock();
  for (const auto& [topic, id] : ids) {
    const auto known = is_log_append_time_.find(topic);
    next.topics[topic] = {id, !options_.time_of && known != is_log_append_time_.end() && known->second};
  }
  metadata_ = std::make_shared<const Metadata>(std::move(next));
}

// librdkafka limits each partition's queue and not their total, and a client's settings cannot change. So if the usual
// queues turn out to be too large, another client takes the first one's place.
void Consumer::fit_queues_to(std::size_t partitions) {
  has_fitted_queues_ = true;
  const std::size_t partition_bytes = std::max<std::size_t>(buffer_bytes_ / partitions, KiB(64).bytes);
  if (partition_bytes >= kUsualPartitionMemory.bytes) return;
  client_ = std::make_unique<Client>(options_.cluster, consumer_role(options_, partition_bytes));
  // A client is more lenient with a topic that it has seen, and with brokers that have answered it.
  for (const std::string& topic : options_.topics) client_->find_partitions(topic, kMetadataTimeout);
}

// Without the permission to ask, a topic's first record tells.
void Consumer::ask_how_records_are_stamped() {
  if (options_.time_of || SteadyClock::now() < ask_again_at_) return;
  ask_again_at_ = SteadyClock::now() + std::chrono::minutes(1);
  const std::map<std::string, bool> answers = find_log_append_topics(*client_, options_.topics, kMetadataTimeout);
  const detail::Lock lock(mutex_);
  for (const auto& [topic, answer] : answers) is_log_append_time_[topic] = answer;
}

void Consumer::sample_time(const Metadata& metadata) {
  const auto longest = std::ranges::max_element(metadata.ends, {}, &Offsets::value_type::second);
  if (longest == metadata.ends.end() || longest->second == 0) return;
  Client sampler(options_.cluster, consumer_role(options_));
  constexpr int kLastFew = 16;
  Feed tail(sampler, longest->first, {RD_KAFKA_OFFSET_TAIL(kLastFew)}, {});
  Record record;
  PartTime time;
  const Until until = Until().within(kMetadataTimeout);
  while (tail.place().offset < longest->second && !until.is_over()) {
    if (!tail.next(record, false)) {
      sampler.poll(Duration(10));
      continue;
    }
    time.observe(time_of(record), wall_time(), options_.max_out_of_order);
    if (tail.is_log_append_time()) note_broker_time(record.topic, record.time);
  }
  parts_.note_time(time.confirmed == kMinTimestamp ? time.last : time.confirmed);
}

void Consumer::note_broker_time(const std::string& topic, Timestamp time) {
  const detail::Lock lock(mutex_);
  is_log_append_time_.try_emplace(topic, true);
  broker_epoch_ = std::max(broker_epoch_, time - steady_time());
}

void Consumer::write_commits() {
  detail::Lock lock(mutex_);
  Offsets offsets = std::exchange(uncommitted_, {});
  lock.unlock();
  const auto fault = offsets.empty() ? std::nullopt : commit_offsets(*client_, offsets, keeps_state_);
  if (!fault) return;
  client_->warn(*fault);
  lock.lock();
  uncommitted_.merge(offsets);
}

std::shared_ptr<const Consumer::Metadata> Consumer::metadata() {
  const detail::Lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return metadata_;
}

Feed& Consumer::feed(const Partition& partition, const Feed::Place& place, std::size_t reader) {
  const detail::Lock lock(feeds_mutex_);
  std::optional<Feed>& feed = feeds_[partition];
  return feed && feed->place() == place ? *feed : feed.emplace(*client_, partition, place, signal_for(reader));
}

void Consumer::commit(const Offsets& offsets) {
  const detail::Lock lock(mutex_);
  for (const auto& [partition, offset] : offsets) uncommitted_[partition] = offset;
}

}  // namespace millrace::kafka
