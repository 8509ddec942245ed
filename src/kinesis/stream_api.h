#pragma once

#include <map>
#include <string>
#include <vector>

#include "aws/json_client.h"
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
};

struct StreamSummary {
  std::string identity;  ///< Tells it from every other stream, even an earlier one of its name.
  Duration retention;
};

/// Of a name or an ARN.
std::string bare_stream_name(const std::string& stream);

/// Where a stream is, and in which region the rest of its application is. Throws `std::invalid_argument`.
struct StreamAddress {
  StreamAddress(std::string name_or_arn, const std::string& endpoint_url, std::string given_region);

  std::string stream;
  std::string region;
  aws::Endpoint endpoint;
};

/// Kinesis's calls about one stream. Thread-safe.
class StreamApi {
 public:
  StreamApi(const StreamAddress& address, const aws::Credentials& credentials);

  /// Waits while it is being created. Throws `FatalError` if it does not exist.
  StreamSummary describe(const Until& until);

  /// Throws `FatalError` if it is no longer the stream of that identity.
  StreamSummary describe_again(const std::string& identity, const Until& until);

  Listing list_shards(const Until& until);

  /// What Kinesis's clock read at `moment`, or up to a round trip or so earlier. Takes up to a second.
  Timestamp time_at(SteadyClock::time_point moment, const Until& until);

  /// `request` with the stream's name or ARN.
  aws::Json naming_stream(aws::Json request) const;

  /// Throws `FatalError`, which explains an error that says that the stream is missing.
  [[noreturn]] void give_up(const aws::Error& error) const;

  bool is_named_by_arn() const { return stream_.starts_with("arn:"); }
  const std::string& name() const { return stream_; }
  aws::JsonClient& client() { return client_; }

 private:
  aws::JsonClient::Answer call(std::string_view operation, const aws::Json& request, const Until& until);

  std::string stream_;
  aws::JsonClient client_;
};

}  // namespace millrace::kinesis
