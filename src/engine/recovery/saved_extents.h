#pragma once

#include <map>
#include <optional>

#include "checkpoint/manifest.h"
#include "fs/spill_file.h"

namespace millrace::engine {

/// Says where the checkpoint folder has the bytes of local extents.
class SavedExtents {
 public:
  void add(const Extent& extent, const checkpoint::Blob& blob) { blobs_.insert_or_assign(extent, blob); }
  const checkpoint::Blob& at(const Extent& added) const { return blobs_.at(added); }

  /// Finds an extent that was added, or the end of one. That is what is left of a run once a window has fired.
  std::optional<checkpoint::Blob> find(const Extent& extent) const {
    auto whole = blobs_.lower_bound(extent);
    if (whole != blobs_.end() && whole->first == extent) return whole->second;
    if (whole == blobs_.begin()) return std::nullopt;
    const auto& [saved, blob] = *--whole;
    if (saved.allocation != extent.allocation || saved.offset + saved.size != extent.offset + extent.size)
      return std::nullopt;
    checkpoint::Blob suffix = blob;
    suffix.skipped += extent.offset - saved.offset;
    return suffix;
  }

 private:
  std::map<Extent, checkpoint::Blob> blobs_;
};

}  // namespace millrace::engine
