#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "millrace/aws/credentials.h"
#include "millrace/base/byte_size.h"
#include "millrace/base/time.h"

namespace millrace {

/// Where records wait between being fetched and being processed.
enum class StorageLevel : std::uint8_t {
  kMemoryOnly = 0,
  kDiskOnly = 1,
  kMemoryAndDisk = 2,

  // These are Spark's other names. Records wait serialised in any case, and the stream itself is their replica.
  kNone = kMemoryOnly,
  kOffHeap = kMemoryOnly,
  kMemoryOnly2 = kMemoryOnly,
  kMemoryOnlySer = kMemoryOnly,
  kMemoryOnlySer2 = kMemoryOnly,
  kDiskOnly2 = kDiskOnly,
  kDiskOnly3 = kDiskOnly,
  kMemoryAndDisk2 = kMemoryAndDisk,
  kMemoryAndDiskSer = kMemoryAndDisk,
  kMemoryAndDiskSer2 = kMemoryAndDisk,
};

namespace kinesis {

/// Where an application starts if it has no place in the stream yet.
struct InitialPosition {
  /// Starts at the moment of the job's first start, by Kinesis's clock.
  static InitialPosition latest() { return {}; }

  /// Starts at the oldest record that the stream still has.
  static InitialPosition trim_horizon() { return {kMinTimestamp}; }

  /// Starts at the first record that arrived at `time` or later.
  static InitialPosition at_timestamp(Timestamp time) { return {time}; }

  std::optional<Timestamp> time{};
};

/// The settings of `KinesisIO::read` and of `kinesis::create_stream`. Only the stream's name is needed.
struct StreamOptions {
  std::string app_name{};     ///< Names the lease table. The default is the job's name.
  std::string stream_name{};  ///< It may also be the stream's ARN.
  std::string endpoint_url{};
  std::string region{};  ///< The default comes from the ARN, the endpoint, or AWS's usual settings.
  InitialPosition initial_position{};

  /// The least time between writes of positions to the table. By default they keep the pace of the job's checkpoints.
  std::optional<Duration> checkpoint_interval{};
  StorageLevel storage_level = StorageLevel::kMemoryOnly;
  aws::Credentials credentials{};

  /// The default is the region's endpoint, or `endpoint_url` if that is not AWS's.
  std::string dynamodb_endpoint_url{};
  std::optional<aws::Credentials> dynamodb_credentials{};

  /// With either limit, the source ends.
  std::optional<std::int64_t> max_records{};
  std::optional<Duration> max_read_time{};

  /// By default it is 16 MiB, or less if the job's memory limit is small.
  std::optional<ByteSize> memory_buffer{};

  ByteSize disk_buffer = GiB(1);
  Duration poll_interval{1'000};   ///< The time between requests to a shard that has no backlog.
  Duration failover_time{10'000};  ///< How long an owner must be silent before it is replaced.
  std::size_t fetch_threads = 24;

  /// The shards are dealt among this many readers, so no more workers can read. It is fixed when a job first starts.
  std::size_t readers = 32;

  bool accept_lost_state = false;    ///< Go on from the table, though the state that goes with it is missing.
  bool accept_lost_records = false;  ///< Go on from the oldest record, though unread ones may have expired.

  /// As KCL does, drop an aggregate that has a record for another shard. Only KPL sends those again.
  bool drop_misrouted_aggregates = false;

  /// With `with_timestamps`, a shard that has been quiet for this long stops holding the watermark, and what it gets
  /// afterwards may be late. By default it is waited for, since its producer may only be slow.
  std::optional<Duration> idle_after{};

  /// A shard serves 2 MiB and five calls a second to all of the stream's consumers together. This job takes at most
  /// this part of that, from 0.05 to 1, even while it catches up.
  double read_share = 1;

  /// Has Kinesis push the records, at up to 2 MiB a second for each shard, which no other consumer shares. AWS charges
  /// for that. `read_share` then has no effect. A job may change this from one run to the next.
  bool enhanced_fan_out = false;

  /// The name or ARN of the consumer for enhanced fan-out. A name is registered if it is missing. The default is
  /// `app_name`. Two applications cannot share a consumer.
  std::string consumer_name{};

  /// Adds an option for each field. Three have other names: `--stream`, `--lease_checkpoint_interval`, and none for
  /// `dynamodb_credentials`.
  void declare(Flags& flags);
};

/// The settings of `KinesisIO::write`.
struct WriteOptions {
  std::string stream_name{};  ///< It may also be the stream's ARN.
  std::string endpoint_url{};
  std::string region{};
  aws::Credentials credentials{};

  /// Packs the waiting records of one key into one Kinesis record, in KPL's format, so that many move in a round trip.
  /// Every reader of the stream must then unpack those, as `KinesisIO::read` and KCL do.
  bool aggregate_records = false;
};

}  // namespace kinesis

/// Lets an option be a `StorageLevel`, by its own name or by Spark's.
template <>
struct FlagText<StorageLevel> {
  static StorageLevel parse(std::string_view text);
  static std::string format(StorageLevel level);
};

/// Lets an option be an initial position: `latest`, `trim_horizon` or a time.
template <>
struct FlagText<kinesis::InitialPosition> {
  static kinesis::InitialPosition parse(std::string_view text);
  static std::string format(const kinesis::InitialPosition& position);
};

}  // namespace millrace
