#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "inspect/data_files.h"
#include "state/page_store.h"
#include "state/run_merge.h"

namespace millrace::inspect {

/// What a checkpoint has of one key group of a keyed step.
class KeyGroup {
 public:
  /// The oldest run comes first.
  KeyGroup(BlobCopier& copier, std::vector<Extent> runs, std::vector<checkpoint::Blob> segments, bool has_entries);

  /// Moves to the next record, in the order of `state::RecordKey`, and returns whether there is one. Where the records
  /// are entries, it gives only each key's newest, and passes over removed keys.
  bool next();
  const state::MergedRecords& record() const { return records_; }

  bool has_pages() const { return !segments_.empty(); }

  /// The pages are copied at the first call, since the one key that is wanted may have none. The store takes new pages
  /// too, which go to the temporary file.
  stage::PageStore& pages();

 private:
  BlobCopier& copier_;
  bool has_entries_;
  state::MergedRecords records_;
  std::vector<checkpoint::Blob> segments_;
  std::optional<state::LanePages> pages_;
};

/// Whether a keyed step stores one entry for each key. Otherwise its records are values, which add up.
inline bool has_entries(const checkpoint::SavedStep& step) {
  return step.signature.kind != checkpoint::Signature::Kind::kGroups;
}

/// Calls `visit` with each key group that has any of `parts`, which are some or all of the step's. Only a few key
/// groups are on the temporary disk at once.
void for_each_key_group(BlobCopier& copier, const checkpoint::SavedStep& step,
                        const std::vector<checkpoint::Part>& parts, const std::function<void(KeyGroup&)>& visit);

}  // namespace millrace::inspect
