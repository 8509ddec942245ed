#pragma once

#include <functional>
#include <memory>
#include <string>

#include "connectors/kinesis/fan_out.h"
#include "connectors/kinesis/shard_scan.h"

namespace millrace::kinesis {

/// Reads one shard by enhanced fan-out. A fetch either subscribes or takes one event, and never waits for an event.
///
/// A subscription takes the shard away from any other subscriber of the same consumer. So one is made only while the
/// job certainly holds the leases, and is renewed only while the shard's reader is in this process.
class ShardSubscriber final : public ShardClient {
 public:
  /// `on_news` is called, on another thread, when there is more to fetch.
  ShardSubscriber(StreamApi& api, FanOut& fan_out, const StreamOptions& options, std::string shard,
                  const Progress& from, std::function<void()> on_news);

  std::size_t plan(std::size_t, std::size_t) override { return inbox_ ? inbox_->next_bytes() : 0; }
  Fetched fetch(const ShardMap& shard_map, Page spare, const Until& until) override;

 private:
  Fetched subscribe(const ShardMap& shard_map, const Until& until);
  StartingPosition choose_start(const ShardMap& shard_map);
  Fetched take_next(const ShardMap& shard_map, Page spare);
  Fetched read_event(const aws::Event& event, const ShardMap& shard_map, Page spare);
  void require_orderly(const aws::EventStreamEnd& end) const;
  Fetched recover(const aws::Error& error, const ShardMap& shard_map, const Until& until);

  /// Ends the subscription, and says when to make the next.
  Fetched unsubscribe(Fetched outcome);

  StreamApi& api_;
  FanOut& fan_out_;
  ShardScan scan_;
  std::function<void()> on_news_;
  std::shared_ptr<aws::EventInbox> inbox_;  // It is null between subscriptions.
  std::string consumer_arn_;
  SteadyClock::time_point subscribed_at_{};
  bool has_had_event_ = false;  // This is of the present subscription.
  int failures_ = 0;
};

}  // namespace millrace::kinesis
