#include "state/watermark_holds.h"

#include "millrace/coders/heap_size.h"

namespace millrace::state {

void WatermarkHolds::add(Timestamp time, std::int64_t change) {
  const auto place = counts_.try_emplace(time).first;
  if (time >= unsaved_from_) former_counts_.try_emplace(time, place->second);
  place->second += change;
  if (place->second == 0) counts_.erase(place);
}

std::size_t WatermarkHolds::bytes() const {
  return (counts_.size() + former_counts_.size()) * (sizeof *counts_.begin() + detail::kNodeOverhead);
}

bool WatermarkHolds::write_snapshot(Slice& slice, const Save& save) {
  while (unsaved_from_ != kNoTime && !slice.is_spent()) {
    slice.spend(Slice::kRecordCost);
    const auto present = counts_.lower_bound(unsaved_from_);
    const auto former = former_counts_.begin();
    if (former != former_counts_.end() && (present == counts_.end() || former->first <= present->first)) {
      if (former->second != 0) save(former->first, former->second);
      unsaved_from_ = former->first + Duration(1);
      former_counts_.erase(former);
    } else if (present != counts_.end()) {
      save(present->first, present->second);
      unsaved_from_ = present->first + Duration(1);
    } else {
      unsaved_from_ = kNoTime;
    }
  }
  return unsaved_from_ == kNoTime;
}

}  // namespace millrace::state
