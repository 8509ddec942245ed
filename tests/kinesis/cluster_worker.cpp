// One of the processes that read a stream on a cluster, without the cluster. It prints each shard as that becomes free
// to be read.
#include <fmt/format.h>
#include <millrace/kinesis.h>
#include <millrace/millrace.h>

#include <cstdio>
#include <exception>
#include <set>
#include <string>

#include "connectors/kinesis/consumer.h"

namespace mr = millrace;

int main(int argc, char** argv) try {
  const auto flags = mr::PipelineOptions::from_args<mr::kinesis::StreamOptions>(argc, argv);
  const auto& options = flags.as<mr::kinesis::StreamOptions>();
  const mr::kinesis::StreamAddress address(options.stream_name, options.endpoint_url, options.region);
  mr::kinesis::Consumer consumer(
      {.options = options, .address = address, .dynamodb = address.endpoint, .is_sole_process = false},
      "millrace:job:test");
  std::set<std::string> printed;
  while (true) {
    for (const auto shard_map = consumer.await_shard_map({}); const auto& [id, entry] : shard_map->entries) {
      if (entry.parents_have_ended && printed.insert(id).second) fmt::print("{}\n", id);
    }
    if (std::fflush(stdout) != 0) return 1;
    mr::Until().sleep_for(options.poll_interval);
  }
} catch (const std::exception& error) {
  mr::log(mr::LogLevel::kError, error.what());
  return 1;
}
