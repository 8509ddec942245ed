#include "connectors/kinesis/source.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <utility>

#include "base/process_name.h"
#include "connectors/kinesis/takeover.h"
#include "millrace/sdk/held_state.h"

namespace millrace::kinesis {
namespace {

void require(bool is_so, const char* rule) {
  if (!is_so) throw std::invalid_argument(rule);
}

/// All of a job's processes share this name.
std::string owner_for_job(const std::string& job) { return fmt::format("{}job:{}", kOwnerPrefix, job); }

ConsumerSettings settings_for(const StreamOptions& options) {
  constexpr std::size_t kMostParts = 10'000;
  require(options.readers > 0 && options.readers <= kMostParts, "readers must be from 1 to 10,000");
  require(options.fetch_threads > 0 && options.fetch_threads <= 1'000, "fetch_threads must be from 1 to 1,000");
  require(options.max_records.value_or(0) >= 0, "max_records cannot be negative");
  require(options.max_read_time.value_or(Duration(0)) >= Duration(0), "max_read_time cannot be negative");
  require(options.checkpoint_interval.value_or(Duration(0)) >= Duration(0),
          "the checkpoint interval cannot be negative");
  // An iterator lasts five minutes.
  require(options.poll_interval > Duration(0) && options.poll_interval <= std::chrono::minutes(4),
          "poll_interval must be from 1 ms to 4 min");
  require(options.failover_time >= Duration(500) && options.failover_time <= std::chrono::hours(24),
          "failover_time must be from 500 ms to a day");
  require(options.read_share >= 0.05 && options.read_share <= 1, "read_share must be from 0.05 to 1");
  require(options.enhanced_fan_out || options.consumer_name.empty(), "consumer_name needs enhanced_fan_out");
  const StreamAddress address(options.stream_name, options.endpoint_url, options.region);
  const auto dynamodb_in = [&](const std::string& region) {
    return aws::find_endpoint_beside(address.endpoint, "dynamodb", options.dynamodb_endpoint_url, region);
  };
  ConsumerSettings settings{options, address, dynamodb_in(address.region)};
  // The credentials of China, GovCloud and the other separate partitions are of no use in Spark's default region.
  const std::string& region = settings.dynamodb.region;
  if (RE2::FullMatch(region, R"((us|eu|ap|sa|ca|me|af|il|mx)-[a-z]+-\d+)")) {
    if (aws::Endpoint other = dynamodb_in(kRegionOfSpark); other.region != region)
      settings.dynamodb_of_spark = std::move(other);
  }
  return settings;
}

}  // namespace

Source::Source(const StreamOptions& options, KinesisIO::Read::Timing timing)
    : settings_(settings_for(options)), timing_(std::move(timing)) {
  settings_.max_out_of_order = timing_.max_out_of_order;
  if (const auto fault = PartitionedSource::Settings{timing_.max_out_of_order, options.idle_after}.fault())
    throw std::invalid_argument(*fault);
  require(!timing_.time_of || !timing_.batches,
          "records in batches have the batch's time, and cannot also have their own");
}

void Source::fit_to(const graph::Graph& graph, graph::StepId reader, const graph::RunSettings& run) {
  const graph::Step& step = graph.steps[reader];
  std::string& app_name = settings_.options.app_name;
  if (app_name.empty()) app_name = run.job_name;
  if (!RE2::FullMatch(app_name, R"([\w.-]{3,255})"))
    throw step.error(fmt::format(
        "the application name \"{}\" names a DynamoDB table, so it must be 3 to 255 letters, digits and _.-",
        app_name));
  std::string& consumer = settings_.options.consumer_name;
  if (options().enhanced_fan_out && consumer.empty()) consumer = app_name;
  if (options().enhanced_fan_out && !RE2::FullMatch(consumer, R"([\w.-]{1,128}|arn:[\w:./-]+/consumer/[\w.-]+:\d+)"))
    throw step.error(fmt::format(
        "the consumer \"{}\" is neither an ARN nor a name of 1 to 128 letters, digits and _.-. Set consumer_name",
        consumer));
  settings_.temp_location = run.temp_location;
  settings_.is_sole_process = run.is_embedded;
  // A little less, so that writes do not skip every other checkpoint.
  settings_.options.checkpoint_interval = options().checkpoint_interval.value_or(run.checkpoint_interval * 3 / 4);

  // A bounded read moves its positions only once the job is complete.
  const graph::Step* holder = is_bounded() && run.is_embedded
                                  ? nullptr
                                  : find_state_after(graph, step, timing_.batches.has_value(), run.is_embedded);
  keeps_state_ = holder != nullptr;
  if (holder == nullptr || run.has_checkpoint_dir || !run.is_embedded) return;
  throw holder->error(fmt::format(
      "this step keeps state from the Kinesis stream \"{}\". The lease table stores only positions, so a restart would "
      "go on past records whose effect was lost. Give --checkpoint_dir, or call checkpoint() on the StreamingContext",
      options().stream_name));
}

bool Source::acquire(const std::stop_token& stop) {
  const std::shared_ptr<const ShardMap> shard_map = consumer_for("")->await_shard_map(stop);
  if (shard_map && timing_.batches) timing_.batches->raise_to(shard_map->metadata.batch_end);
  return shard_map != nullptr;
}

void Source::confirm(const std::stop_token& ending) { consumer_for("")->confirm(ending); }

void Source::go_back() {
  has_gone_back_ = true;
  consumer_for("")->rewind_table(InterruptScope::token());
}

void Source::close() {
  const detail::Lock lock(mutex_);
  consumer_.reset();
}

std::shared_ptr<Consumer> Source::consumer_for(const std::string& job) {
  const detail::Lock lock(mutex_);
  // A job that is restarted before its first checkpoint comes back as another.
  if (consumer_ && !is_embedded() && consumer_->owner() != owner_for_job(job)) consumer_.reset();
  if (consumer_) return consumer_;

  ConsumerSettings settings = settings_;
  settings.on_standby = standby_callback();
  // Spare pages and the parsers of replies take as much again as the buffer.
  if (!settings.options.memory_buffer)
    settings.options.memory_buffer = ByteSize{memory_.part(2, MiB(1), kUsualMemoryBuffer)};
  std::string owner = is_embedded() ? std::string(kOwnerPrefix) + detail::name_this_process() : owner_for_job(job);
  consumer_ = std::make_shared<Consumer>(std::move(settings), std::move(owner));
  return consumer_;
}

}  // namespace millrace::kinesis
