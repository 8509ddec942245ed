#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "connectors/aws/json_client.h"
#include "millrace/base/time.h"

namespace millrace::kinesis {

struct Shard {
  std::string id{};
  std::vector<std::string> parents{};
  std::string first_hash_key{};
  std::string last_hash_key{};
  bool is_open = false;
};

struct Listing {
  std::map<std::string, Shard> shards{};  ///< Ids rise, so parents come before their children.
  Timestamp time = kMinTimestamp;         ///< Any other shard was made after this, or has expired.
  Timestamp whole_at = kMinTimestamp;     ///< When the closed shards were last listed too.
};

struct StreamSummary {
  std::string identity;  ///< Tells it from every other stream, even an earlier one of its name.
  Duration retention;
  std::string arn{};
};

/// What a writer can learn of a stream. It may lack the permission to ask.
struct StreamState {
  enum class Status : std::uint8_t { kUnknown, kMissing, kCreating, kReady };

  Status status = Status::kUnknown;
  std::optional<std::size_t> most_record_bytes{};
  bool ignores_keys = false;  ///< Its record distribution strategy is `AUTO`, so a key does not choose the shard.
};

/// For a little while around a stream's creation, some of Kinesis's servers say that it does not exist.
inline constexpr std::chrono::seconds kNewStreamTimeout{5};

inline double to_epoch_seconds(Timestamp time) {
  return std::chrono::duration<double>(time.time_since_epoch()).count();
}

/// Returns the stream's name, given either that or its ARN.
std::string bare_stream_name(const std::string& stream);

/// Where a stream is, and in which region the rest of its application is. Throws `std::invalid_argument`.
struct StreamAddress {
  StreamAddress(std::string name_or_arn, const std::string& endpoint_url, std::string given_region);

  std::string stream;
  std::string region;
  aws::Endpoint endpoint;
};

/// Makes Kinesis's calls about one stream. Thread-safe.
class StreamApi {
 public:
  StreamApi(const StreamAddress& address, const aws::Credentials& credentials);

  /// Waits while it is being created. Throws `FatalError` if it does not exist.
  StreamSummary describe(const Until& until);

  /// Throws `FatalError` if it is no longer the stream of that identity.
  StreamSummary describe_again(const std::string& identity, const Until& until);

  /// Makes one attempt to describe the stream. A failure is no fault.
  StreamState ask_for_state(const Until& until);

  Listing list_shards(const Until& until);

  /// Lists the shards too, but as a rule it asks only for the open ones, to see that they are still those of `known`.
  Listing list_shards_again(const Listing& known, const Until& until);

  /// Returns the listed shards that certainly took their last record before `time`.
  std::set<std::string> find_closed_before(Timestamp time, const Listing& listing, const Until& until);

  /// What Kinesis's clock read at `moment`, or up to a round trip or so earlier. Takes up to a second.
  Timestamp time_at(SteadyClock::time_point moment, const Until& until);

  /// Returns `request` with the stream's name or ARN added.
  aws::Json naming_stream(aws::Json request) const;

  /// Throws `FatalError`, which explains an error that says that the stream is missing.
  [[noreturn]] void give_up(const aws::Error& error) const;

  /// Tells the log, now and then, what the job is waiting for.
  void warn_of_creation();

  bool is_named_by_arn() const { return stream_.starts_with("arn:"); }
  const std::string& name() const { return stream_; }
  aws::JsonClient& client() { return client_; }

 private:
  aws::JsonClient::Answer call(std::string_view operation, const aws::Json& request, const Until& until);

  /// Returns nothing if the service does not take the filter. A stand-in may also ignore it.
  std::optional<Listing> list_filtered(const aws::Json& filter, const Until& until);

  std::string stream_;
  aws::JsonClient client_;
  RetryWarnings warnings_;
};

}  // namespace millrace::kinesis
