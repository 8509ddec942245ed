#pragma once

#include <functional>
#include <optional>
#include <string>

#include "connectors/aws/event_streams.h"
#include "connectors/kinesis/stream_api.h"
#include "millrace/base/mutex.h"
#include "millrace/kinesis/options.h"

namespace millrace::kinesis {

/// What a process's subscriptions to one stream share: the registered consumer, and the connections. Thread-safe.
class FanOut {
 public:
  /// `holds_leases` says whether it is certain that no other job has taken over.
  FanOut(StreamApi& api, const StreamOptions& options, std::function<bool()> holds_leases);

  /// Returns the ARN of the consumer. The first call finds or registers that, and waits until it is active. Throws
  /// `FatalError`.
  std::string consumer_arn(const StreamSummary& stream, const Until& until);

  /// Makes the next call of `consumer_arn` look again, since the consumer of this ARN may have been deregistered.
  void doubt_consumer(const std::string& arn);

  /// Tells the log, now and then, that another subscriber has this shard.
  void warn_of_rival(const std::string& shard);

  bool holds_leases() const { return holds_leases_(); }
  aws::EventStreams& streams() { return streams_; }

 private:
  std::string await_consumer(const StreamSummary& stream, const Until& until);
  std::optional<aws::Json> describe_consumer(const StreamSummary& stream, const Until& until);
  void register_consumer(const StreamSummary& stream, const Until& until);

  StreamApi& api_;
  const std::string consumer_;  // It is a name or an ARN.
  const std::function<bool()> holds_leases_;
  aws::EventStreams streams_;
  RetryWarnings warnings_;

  detail::Mutex mutex_;
  std::string consumer_arn_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::kinesis
