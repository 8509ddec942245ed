#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "io/shard_template.h"

namespace millrace::detail {

/// Keeps a bounded sink from replacing or removing a file that its own job reads. Copies are the same guard.
///
/// A pattern that is read whole is matched again before the sink publishes, which works in any process and after a
/// resume. Files that the job chooses as it runs go through a step that looks at each.
class InputGuard {
 public:
  /// Watches all of the pipeline's reads, including those that are added later.
  InputGuard(graph::Builder& builder, const ShardTemplate& names);

  /// Throws if one of the patterns matches one of these files.
  void check(const std::set<std::string>& replaced) const;

 private:
  /// Filled in as the pipeline is run.
  std::shared_ptr<std::vector<std::string>> patterns_ = std::make_shared<std::vector<std::string>>();
};

}  // namespace millrace::detail
