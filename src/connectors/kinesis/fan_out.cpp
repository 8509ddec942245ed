#include "connectors/kinesis/fan_out.h"

#include <fmt/format.h>

#include <utility>

#include "connectors/kinesis/pace.h"
#include "millrace/base/error.h"
#include "millrace/base/log.h"

namespace millrace::kinesis {

FanOut::FanOut(StreamApi& api, const StreamOptions& options, std::function<bool()> holds_leases)
    : api_(api),
      consumer_(options.consumer_name),
      holds_leases_(std::move(holds_leases)),
      streams_({.endpoint = api.client().endpoint(),
                .most_bytes = memory_buffer_of(options) / 2,
                .longest_silence = 3 * kQuietEventInterval,
                // Kinesis ends a subscription at this age too. Whatever comes later has been held up on its way.
                .longest_life = std::chrono::minutes(5)}) {}

std::string FanOut::consumer_arn(const StreamSummary& stream, const Until& until) {
  // The other shards wait here too, since they can do nothing without it.
  const detail::Lock lock(mutex_);
  if (consumer_arn_.empty()) consumer_arn_ = await_consumer(stream, until);
  return consumer_arn_;
}

void FanOut::doubt_consumer(const std::string& arn) {
  const detail::Lock lock(mutex_);
  if (consumer_arn_ == arn) consumer_arn_.clear();
}

std::string FanOut::await_consumer(const StreamSummary& stream, const Until& until) {
  const SteadyClock::time_point warn_at = SteadyClock::now() + std::chrono::seconds(30);
  for (;; until.sleep_for(std::chrono::milliseconds(500))) {
    const std::optional<aws::Json> consumer = describe_consumer(stream, until);
    if (!consumer) {
      register_consumer(stream, until);
    } else if (consumer->at("ConsumerStatus") == "ACTIVE") {
      return consumer->at("ConsumerARN");
    }
    if (SteadyClock::now() >= warn_at)
      warnings_.warn(fmt::format("the consumer \"{}\" of \"{}\" is not active yet", consumer_, api_.name()));
  }
}

/// Returns nothing if the stream has no consumer of that name.
std::optional<aws::Json> FanOut::describe_consumer(const StreamSummary& stream, const Until& until) {
  const bool is_arn = consumer_.starts_with("arn:");
  // Every stream's shards have the same ids, so another stream's records would pass for this one's.
  if (is_arn && !consumer_.starts_with(stream.arn + "/consumer/"))
    throw FatalError(fmt::format("the consumer {} does not belong to the stream {}", consumer_, stream.arn));
  const aws::Json request = is_arn ? aws::Json{{"ConsumerARN", consumer_}}
                                   : aws::Json{{"StreamARN", stream.arn}, {"ConsumerName", consumer_}};
  try {
    return api_.client().call("DescribeStreamConsumer", request, until).body.at("ConsumerDescription");
  } catch (const aws::Error& error) {
    if (error.name() != "ResourceNotFoundException")
      throw FatalError(fmt::format("enhanced fan-out cannot look for its consumer: {}", error.what()));
    if (!is_arn) return std::nullopt;
    throw FatalError(fmt::format(
        "the consumer {} does not exist. Give its name in place of its ARN, and it will be registered", consumer_));
  }
}

void FanOut::register_consumer(const StreamSummary& stream, const Until& until) {
  // A new stream of the same name is not to be left with a consumer.
  api_.describe_again(stream.identity, until);
  try {
    api_.client().call("RegisterStreamConsumer", {{"StreamARN", stream.arn}, {"ConsumerName", consumer_}}, until);
    log(LogLevel::kInfo,
        fmt::format("registered the consumer \"{}\" of \"{}\" for enhanced fan-out. It stays until you deregister it",
                    consumer_, api_.name()));
  } catch (const aws::Error& error) {
    // Another of the job's processes was quicker, or the reply to an earlier attempt was lost.
    if (error.name() != "ResourceInUseException") api_.give_up(error);
  }
}

void FanOut::warn_of_rival(const std::string& shard) {
  warnings_.warn(
      fmt::format("another process subscribes to {} of \"{}\" as the consumer \"{}\". Each application needs a "
                  "consumer_name of its own",
                  shard, api_.name(), consumer_));
}

}  // namespace millrace::kinesis
