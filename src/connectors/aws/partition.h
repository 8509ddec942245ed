#pragma once

#include <string>
#include <string_view>

namespace millrace::aws {

/// A group of regions that share their domains, such as those of China. The list is the SDK's.
struct Partition {
  std::string name;
  std::string domain;
  std::string dual_stack_domain;
};

/// A region that the SDK has not heard of is taken to be an ordinary one, as AWS's tools do.
const Partition& partition_of_region(const std::string& region);

/// The partition that has a domain above `host`. Null if the host is not AWS's.
const Partition* partition_of_host(std::string_view host);

}  // namespace millrace::aws
