#include "kinesis/producer.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <utility>

namespace millrace::kinesis {
namespace {

constexpr std::size_t kMostKeyCharacters = 256;
constexpr std::size_t kMostRecordBytes = std::size_t{10} << 20U;
constexpr std::size_t kMostRecordsInCall = 500;
constexpr std::size_t kMostBytesInCall = 5'000'000;  // Or one larger record.

}  // namespace

Producer::Backlog Producer::add(const std::string& key, std::string data, const std::shared_ptr<Backlog>& backlog) {
  const auto characters = std::ranges::count_if(key, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
  if (key.empty() || std::cmp_greater(characters, kMostKeyCharacters) || !simdjson::validate_utf8(key))
    throw std::invalid_argument("a partition key must be 1 to 256 characters of UTF-8");
  const std::size_t size = key.size() + data.size();
  if (size > kMostRecordBytes)
    throw std::invalid_argument(fmt::format("a record of {} bytes is over Kinesis's limit of 10 MiB", size));

  const std::scoped_lock lock(mutex_);
  const auto [queue, is_new] = queues_.try_emplace(key);
  if (is_new) ready_.push_back(queue);
  queue->second.push_back({std::move(data), backlog});
  return *backlog = {backlog->records + 1, backlog->bytes + size};
}

Producer::Backlog Producer::look_at(const Backlog& backlog) {
  const std::scoped_lock lock(mutex_);
  return backlog;
}

std::vector<Producer::Queues::iterator> Producer::take_batch(aws::Json& records) {
  const std::scoped_lock lock(mutex_);
  std::vector<Queues::iterator> batch;
  for (std::size_t bytes = 0; !ready_.empty() && batch.size() < kMostRecordsInCall; ready_.pop_front()) {
    const auto& [key, queue] = *ready_.front();
    bytes += key.size() + queue.front().data.size();
    if (bytes > kMostBytesInCall && !batch.empty()) break;
    records.push_back({{"PartitionKey", key}, {"Data", absl::Base64Escape(queue.front().data)}});
    batch.push_back(ready_.front());
  }
  return batch;
}

void Producer::settle(const std::vector<Queues::iterator>& batch, const std::vector<bool>& accepted) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    auto& [key, queue] = *batch[i];
    if (accepted[i]) {
      Backlog& backlog = *queue.front().backlog;
      backlog = {backlog.records - 1, backlog.bytes - key.size() - queue.front().data.size()};
      queue.pop_front();
    }
    queue.empty() ? void(queues_.erase(batch[i])) : ready_.push_back(batch[i]);
  }
}

SteadyClock::duration Producer::put_some() {
  constexpr std::string_view kOperation = "PutRecords";
  aws::Json request = api_.naming_stream({{"Records", aws::Json::array()}});
  const std::vector<Queues::iterator> batch = take_batch(request["Records"]);
  if (batch.empty()) return std::chrono::milliseconds(2);  // Another worker has them on their way.
  std::vector<bool> accepted(batch.size());
  const absl::Cleanup give_back = [&] { settle(batch, accepted); };
  try {
    aws::Reply reply;
    api_.client().attempt(kOperation, request, reply, {});
    const aws::Json results = aws::Json::parse(reply.body).at("Records");
    std::optional<aws::Error> worst;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto code = aws::member_or<std::string>(results.at(i), "ErrorCode", "");
      accepted[i] = code.empty();
      if (accepted[i] || (worst && worst->kind() != aws::Error::Kind::kBusy)) continue;
      worst = aws::Error::from_reply(
          200, code,
          fmt::format("\"{}\" did not take a record with the key \"{}\": {}: {}", api_.name(), batch[i]->first, code,
                      aws::member_or<std::string>(results.at(i), "ErrorMessage", "")));
    }
    // A denial that comes in a reply with status 200 would otherwise count as that call's success, for ever.
    if (worst && worst->kind() != aws::Error::Kind::kBusy) api_.give_up(*worst);
    if (worst && std::ranges::count(accepted, true) == 0) throw aws::Error(*worst);
    failures_ = 0;
    return std::chrono::milliseconds(worst ? 50 : 0);
  } catch (const aws::Error& error) {
    if (error.kind() == aws::Error::Kind::kRefused) api_.give_up(error);
    return api_.client().patience().after(kOperation, error, ++failures_);
  }
}

}  // namespace millrace::kinesis
