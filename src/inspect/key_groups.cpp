#include "inspect/key_groups.h"

#include <map>
#include <utility>

#include "millrace/base/byte_size.h"

namespace millrace::inspect {
namespace {

constexpr std::size_t kRunBufferBytes = KiB(64).bytes;

struct KeyGroupBlobs {
  std::vector<checkpoint::Blob> runs;
  std::vector<checkpoint::Blob> segments;
};

}  // namespace

KeyGroup::KeyGroup(BlobCopier& copier, std::vector<Extent> runs, std::vector<checkpoint::Blob> segments,
                   bool has_entries)
    : copier_(copier),
      has_entries_(has_entries),
      records_(std::move(runs), {.keeps_newest = has_entries}, kRunBufferBytes),
      segments_(std::move(segments)) {}

bool KeyGroup::next() {
  while (records_.next()) {
    const bool is_removal = has_entries_ && records_.values().empty();
    if (!is_removal) return true;
  }
  return false;
}

stage::PageStore& KeyGroup::pages() {
  // `LanePages` has a store for each key group, and any one of those will do.
  constexpr std::uint32_t kStore = 0;
  if (!pages_) {
    pages_.emplace(stage::PageStore::Limits{.page_bytes = KiB(64).bytes, .cell_bytes = MiB(8).bytes}, MiB(1).bytes);
    pages_->start_task(copier_.scratch());
    for (const Extent& segment : copier_.copy(segments_)) pages_->restore(kStore, segment);
  }
  return pages_->store(kStore);
}

void for_each_key_group(BlobCopier& copier, const checkpoint::SavedStep& step,
                        const std::vector<checkpoint::Part>& parts, const std::function<void(KeyGroup&)>& visit) {
  std::map<std::uint32_t, KeyGroupBlobs> groups;
  for (const checkpoint::Part& part : parts) {
    KeyGroupBlobs& group = groups[part.key_group];
    (part.kind == checkpoint::PartKind::kPages ? group.segments : group.runs).push_back(part.blob);
  }

  for (auto group = groups.begin(); group != groups.end();) {
    std::vector<checkpoint::Blob> runs;
    auto end = group;
    for (std::uint64_t total = 0; end != groups.end() && total < kCopiedTogetherBytes; ++end) {
      for (const checkpoint::Blob& run : end->second.runs) total += runs.emplace_back(run).size;
    }
    const std::vector<Extent> copies = copier.copy(runs);
    for (auto first = copies.begin(); group != end; ++group) {
      const auto last = first + std::ssize(group->second.runs);
      KeyGroup copied(copier, {first, last}, std::move(group->second.segments), has_entries(step));
      visit(copied);
      first = last;
    }
  }
}

}  // namespace millrace::inspect
