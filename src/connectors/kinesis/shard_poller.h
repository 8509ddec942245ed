#pragma once

#include <string>

#include "connectors/kinesis/pace.h"
#include "connectors/kinesis/shard_scan.h"

namespace millrace::kinesis {

/// Reads one shard with GetRecords, within Kinesis's limits and the job's share of them.
class ShardPoller final : public ShardClient {
 public:
  ShardPoller(StreamApi& api, const StreamOptions& options, std::string shard, const Progress& from);

  std::size_t plan(std::size_t share_of_buffer, std::size_t usual_record_bytes) override {
    return pace_.plan(share_of_buffer, usual_record_bytes);
  }
  Fetched fetch(const ShardMap& shard_map, Page spare, const Until& until) override;
  std::size_t record_bytes() const override { return pace_.record_bytes(); }

 private:
  Fetched poll(const ShardMap& shard_map, Page spare, const Until& until);
  void open(const ShardMap& shard_map, const Until& until);
  Fetched recover(const aws::Error& error, const ShardMap& shard_map, const Until& until);

  StreamApi& api_;
  ShardScan scan_;
  Pace pace_;
  const char* operation_ = "";
  int failures_ = 0;
};

}  // namespace millrace::kinesis
