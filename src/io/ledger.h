#pragma once

#include <map>
#include <optional>
#include <string>

#include "io/shard_template.h"

namespace millrace::detail {

/// A hidden file beside a windowed sink's output that lists which of those files batch jobs wrote. Streams and batch
/// jobs name their files alike, so nothing else tells them apart. A stream creates an empty ledger, which says that
/// the files there are not a batch job's. A folder with files but no ledger was written by a release that kept none.
///
/// Each line has a job's tag, a space, and a file's name without the sink's prefix and suffix.
class Ledger {
 public:
  /// The tags of the jobs that wrote the files, by path.
  using Entries = std::map<std::string, std::string>;

  /// `names` are those of one folder.
  explicit Ledger(const ShardTemplate& names);

  /// Returns nothing if there is no ledger.
  std::optional<Entries> read() const;

  /// It goes by way of a file at `temporary`, so that a crash leaves the ledger whole.
  void write(const Entries& entries, const std::string& temporary) const;

  /// In a race with a batch job's first `write`, this may empty the ledger. That job's files are then kept for good,
  /// which is the safe way to be wrong.
  void create_if_absent() const;

 private:
  std::string prefix_;
  std::string suffix_;
  std::string path_;
};

}  // namespace millrace::detail
