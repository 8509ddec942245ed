#pragma once

#include <set>
#include <string>

#include "io/ledger.h"

namespace millrace::detail {

/// The files of a sink's form that one folder holds already, as a batch job is about to publish there.
struct EarlierOutput {
  std::set<std::string> replaced;  ///< The job overwrites or removes these.
  Ledger::Entries kept;            ///< Other backfills wrote these.
  bool has_unknown_files = false;  ///< The folder has no ledger, and files that may be a stream's.
  std::set<std::string> others{};  ///< These have such names too, but are not files.
};

/// Decides which of them are the job's own. `paths` are the files that it writes in the folder of `names`, and `job`
/// is its tag. Throws if it writes a window that has a file which is not its own.
///
/// - Files with no window can only be a batch job's, so all are replaced.
/// - So are all that the ledger lists, unless the folder has others too. The job is then one of perhaps many backfills,
///   and replaces only those with its own tag or in the times that it writes.
/// - With no ledger, the files are taken for an earlier run's if the job writes the times of all of them again.
EarlierOutput find_earlier_output(const ShardTemplate& names, const std::set<std::string>& paths,
                                  const std::string& job);

}  // namespace millrace::detail
