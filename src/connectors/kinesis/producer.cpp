#include "connectors/kinesis/producer.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "connectors/kinesis/aggregate.h"
#include "millrace/base/log.h"
#include "millrace/io/encoding.h"

namespace millrace::kinesis {
namespace {

constexpr std::size_t kMostKeyCharacters = 256;
// Each stream has a limit of its own on a record's size, between these two.
constexpr std::size_t kUsualRecordLimit = std::size_t{1} << 20U;
constexpr std::size_t kHighestRecordLimit = std::size_t{10} << 20U;
constexpr std::size_t kMostRecordsInCall = 500;
constexpr std::size_t kMostBytesInCall = 5'000'000;  // A larger record goes in a call by itself.
// A shard takes 1 MB a second, which four round trips then fill. A larger aggregate would be throttled more often.
constexpr std::size_t kMostAggregateBytes = std::size_t{256} << 10U;

constexpr std::string_view kPutRecords = "PutRecords";
constexpr std::string_view kWaysToFit =
    "Raise the stream's limit with UpdateMaxRecordSize, which allows up to 10 MiB, or split or filter out such records";

}  // namespace

bool Producer::add(const std::string& key, std::string data, const std::shared_ptr<Backlog>& backlog) {
  const auto characters = std::ranges::count_if(key, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
  if (key.empty() || std::cmp_greater(characters, kMostKeyCharacters) || !is_utf8(key))
    throw std::invalid_argument("a partition key must be 1 to 256 characters of UTF-8");
  const std::size_t size = key.size() + data.size();
  if (size > kUsualRecordLimit) require_room_for(key, size);

  const detail::Lock lock(mutex_);
  const auto [queue, is_new] = queues_.try_emplace(key);
  if (is_new) ready_.push_back(queue);
  queue->second.push_back({std::move(data), backlog});
  ++backlog->records;
  backlog->bytes += size;
  queued_bytes_ += size;
  return exceeds_limits(*backlog);
}

bool Producer::exceeds_limits(const Backlog& backlog) const {
  constexpr Backlog kMostForAWorker{1'000, 8'000'000};
  return backlog.records > kMostForAWorker.records || backlog.bytes > kMostForAWorker.bytes ||
         queued_bytes_ > most_bytes_;
}

void Producer::require_room_for(const std::string& key, std::size_t size) {
  if (size > kHighestRecordLimit)
    throw std::invalid_argument(fmt::format("a record of {} bytes is over Kinesis's limit of 10 MiB", size));
  detail::Lock lock(mutex_);
  if (size <= size_known_to_fit_) return;
  lock.unlock();
  // If the limit cannot be learnt, Kinesis is left to judge.
  const std::size_t limit = api_.ask_for_state({}).most_record_bytes.value_or(kHighestRecordLimit);
  if (size > limit) {
    throw std::invalid_argument(
        fmt::format("the record with the key \"{}\" has {} bytes, and \"{}\" takes at most {} KiB. {}", key, size,
                    api_.name(), limit >> 10U, kWaysToFit));
  }
  lock.lock();
  size_known_to_fit_ = limit;
}

bool Producer::is_full(const Backlog& backlog) {
  const detail::Lock lock(mutex_);
  return exceeds_limits(backlog);
}

bool Producer::is_empty(const Backlog& backlog) {
  const detail::Lock lock(mutex_);
  return backlog.records == 0;
}

/// KCL drops an aggregate whose key does not belong in its shard, as happens in a stream that ignores keys. So
/// aggregates are made only once the stream has said that it does not. Its owner can change that at any time.
void Producer::check_use_of_keys() {
  // An account may describe streams only 20 times a second.
  constexpr std::chrono::seconds kInterval{10};
  detail::Lock lock(mutex_);
  if (!wants_aggregates_ || SteadyClock::now() < check_keys_at_) return;
  check_keys_at_ = SteadyClock::now() + kInterval;
  lock.unlock();
  const StreamState state = api_.ask_for_state({});

  lock.lock();
  if (state.status == StreamState::Status::kUnknown && !keys_choose_shards_.has_value()) {
    warnings_.warn(fmt::format(
        "records for \"{}\" are not aggregated until DescribeStreamSummary works, which may need a permission",
        api_.name()));
  }
  if (state.status != StreamState::Status::kReady) return;
  if (state.ignores_keys && keys_choose_shards_.value_or(true)) {
    log(LogLevel::kWarning, fmt::format("records for \"{}\" are not aggregated, since its record distribution strategy "
                                        "is AUTO, and KCL would drop the aggregates",
                                        api_.name()));
  }
  keys_choose_shards_ = !state.ignores_keys;
}

/// Returns the data of the records that go in a key's next entry, of which there is at least one.
std::vector<std::string_view> Producer::next_records(const Queues::value_type& queue) const {
  std::vector<std::string_view> records;
  if (keys_choose_shards_.value_or(false)) {
    // The key is both in the aggregate and beside it.
    std::size_t bytes = 2 * queue.first.size() + kMostAggregateFraming;
    for (const Waiting& waiting : queue.second) {
      bytes += waiting.data.size() + kMostInnerRecordFraming;
      // Readers unpack only once, so data that is an aggregate already must go by itself.
      if (bytes > kMostAggregateBytes || has_aggregate_magic(waiting.data)) break;
      records.emplace_back(waiting.data);
    }
  }
  if (records.empty()) records.emplace_back(queue.second.front().data);
  return records;
}

Producer::Batch Producer::take_batch(aws::Json& records, std::size_t& largest_record) {
  const detail::Lock lock(mutex_);
  Batch batch;
  for (std::size_t bytes = 0; !ready_.empty() && batch.size() < kMostRecordsInCall; ready_.pop_front()) {
    const std::string& key = ready_.front()->first;
    const std::vector<std::string_view> next = next_records(*ready_.front());
    const std::string aggregate = next.size() > 1 ? pack_aggregate(key, next) : "";
    const std::string_view data = next.size() > 1 ? aggregate : next.front();
    const std::size_t size = key.size() + data.size();
    bytes += size;
    if (bytes > kMostBytesInCall && !batch.empty()) break;
    largest_record = std::max(largest_record, size);
    records.push_back({{"PartitionKey", key}, {"Data", absl::Base64Escape(data)}});
    batch.push_back({ready_.front(), next.size()});
  }
  return batch;
}

void Producer::record_results(const Batch& batch, const std::vector<bool>& accepted) {
  const detail::Lock lock(mutex_);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    auto& [key, queue] = *batch[i].queue;
    for (std::size_t done = 0; accepted[i] && done < batch[i].count; ++done) {
      Backlog& backlog = *queue.front().backlog;
      const std::size_t size = key.size() + queue.front().data.size();
      --backlog.records;
      backlog.bytes -= size;
      queued_bytes_ -= size;
      queue.pop_front();
    }
    if (queue.empty()) {
      queues_.erase(batch[i].queue);
    } else {
      ready_.push_back(batch[i].queue);
    }
  }
}

SteadyClock::duration Producer::put_some() {
  detail::Lock lock(mutex_);
  if (const SteadyClock::time_point now = SteadyClock::now(); now < not_before_) return not_before_ - now;
  lock.unlock();

  check_use_of_keys();
  aws::Json request = api_.naming_stream({{"Records", aws::Json::array()}});
  std::size_t largest_record = 0;
  const Batch batch = take_batch(request["Records"], largest_record);
  if (batch.empty()) return std::chrono::milliseconds(2);  // Another worker has them on their way.
  std::vector<bool> accepted(batch.size());
  const absl::Cleanup give_back = [&] { record_results(batch, accepted); };
  try {
    put(request, batch, accepted);
  } catch (const aws::Error& error) {
    const std::string& name = error.name();
    if (name == "ResourceNotFoundException" || name == "ResourceInUseException") {
      await_stream(error);
    } else if (largest_record > kUsualRecordLimit &&
               (name == "ValidationException" || name == "InvalidArgumentException")) {
      throw FatalError(fmt::format("a record of {} bytes may be more than \"{}\" takes ({}). {}", largest_record,
                                   api_.name(), error.what(), kWaysToFit));
    } else {
      detail::Lock counting(mutex_);
      const int failures = ++failures_;
      counting.unlock();
      hold_off(api_.client().retry_strategy().delay_after(kPutRecords, error, failures));
    }
  }
  return {};
}

/// Throws `aws::Error` unless some record is accepted, and the others may be later.
void Producer::put(const aws::Json& request, const Batch& batch, std::vector<bool>& accepted) {
  aws::Reply reply;
  api_.client().attempt(kPutRecords, request, reply, {});
  const aws::Json results = aws::Json::parse(reply.body).at("Records");
  std::optional<aws::Error> worst;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const auto code = aws::member_or<std::string>(results.at(i), "ErrorCode", "");
    accepted[i] = code.empty();
    if (accepted[i] || (worst && worst->kind() != aws::Error::Kind::kBusy)) continue;
    worst = aws::Error::from_reply(
        200, code,
        fmt::format("\"{}\" did not take a record with the key \"{}\": {}: {}", api_.name(), batch[i].queue->first,
                    code, aws::member_or<std::string>(results.at(i), "ErrorMessage", "")));
  }
  // A denial that comes in a reply with status 200 would otherwise count as that call's success, for ever.
  if (worst && worst->kind() == aws::Error::Kind::kDenied) api_.give_up(*worst);
  const auto rejected = std::ranges::count(accepted, false);
  if (worst && (worst->kind() == aws::Error::Kind::kRefused || rejected == std::ssize(batch))) throw aws::Error(*worst);

  detail::Lock lock(mutex_);
  failures_ = 0;
  missing_since_.reset();
  partial_failures_ = worst ? partial_failures_ + 1 : 0;
  const int failures = partial_failures_;
  lock.unlock();
  if (!worst) return;
  constexpr int kQuietFailures = 5;
  if (failures >= kQuietFailures) warnings_.warn(worst->what());
  // A shard's allowance is renewed each second. The pause is in proportion to what failed, so that one busy shard does
  // not hold back many others.
  constexpr RetryPolicy kBackOff{.first_delay = Duration(50), .longest_delay = Duration(1'000)};
  hold_off(std::max(kBackOff.first_delay, retry_delay(kBackOff, failures) * rejected / std::ssize(batch)));
}

/// Kinesis says the same of a stream that is being created as of one that does not exist. Throws `FatalError` for the
/// latter.
void Producer::await_stream(const aws::Error& error) {
  using Status = StreamState::Status;
  // A writer that may not describe the stream can only wait for as long as a creation should take.
  constexpr std::chrono::seconds kTimeoutWithoutDescription{60};
  hold_off(std::chrono::seconds(1));
  const Status status = api_.ask_for_state({}).status;
  if (status == Status::kCreating) api_.warn_of_creation();
  if (status == Status::kUnknown) warnings_.warn(error.what());

  const detail::Lock lock(mutex_);
  const SteadyClock::time_point now = SteadyClock::now();
  const SteadyClock::time_point since = status == Status::kCreating ? now : missing_since_.value_or(now);
  missing_since_ = since;
  if (now - since > (status == Status::kUnknown ? kTimeoutWithoutDescription : kNewStreamTimeout)) api_.give_up(error);
}

/// The pause is for all workers, since they write to the same shards.
void Producer::hold_off(SteadyClock::duration time) {
  const detail::Lock lock(mutex_);
  not_before_ = std::max(not_before_, SteadyClock::now() + time);
}

}  // namespace millrace::kinesis
