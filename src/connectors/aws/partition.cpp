#include "connectors/aws/partition.h"

#include <aws/core/endpoint/AWSPartitions.h>
#include <re2/re2.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

namespace millrace::aws {
namespace {

struct ListedPartition {
  Partition partition;
  std::string region_pattern;
};

/// The ordinary partition is first.
const std::vector<ListedPartition>& listed_partitions() {
  static const std::vector<ListedPartition> partitions = [] {
    const nlohmann::json list =
        nlohmann::json::parse(Aws::Endpoint::AWSPartitions::GetPartitionsBlob()).at("partitions");
    std::vector<ListedPartition> listed;
    listed.reserve(list.size());
    for (const nlohmann::json& each : list) {
      const nlohmann::json& outputs = each.at("outputs");
      listed.push_back(
          {{each.at("id"), outputs.at("dnsSuffix"), outputs.at("dualStackDnsSuffix")}, each.at("regionRegex")});
    }
    std::ranges::stable_partition(listed, [](const ListedPartition& each) { return each.partition.name == "aws"; });
    return listed;
  }();
  return partitions;
}

}  // namespace

const Partition& partition_of_region(const std::string& region) {
  for (const ListedPartition& each : listed_partitions()) {
    if (RE2::FullMatch(region, each.region_pattern)) return each.partition;
  }
  return listed_partitions().front().partition;
}

const Partition* partition_of_host(std::string_view host) {
  for (const ListedPartition& each : listed_partitions()) {
    if (host.ends_with("." + each.partition.domain) || host.ends_with("." + each.partition.dual_stack_domain))
      return &each.partition;
  }
  return nullptr;
}

}  // namespace millrace::aws
