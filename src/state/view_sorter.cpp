#include "state/view_sorter.h"

#include <algorithm>
#include <tuple>

namespace millrace::state {

void ViewSorter::add(std::string_view key, std::string_view value, SpillWriter& file) {
  pairs_.push_back({bytes_.size(), key.size(), value.size(), ViewStore::hash_of(key)});
  bytes_.append(key).append(value);
  if (buffered_bytes() >= buffer_bytes_) flush(file);
}

void ViewSorter::flush(SpillWriter& file) {
  if (pairs_.empty()) return;
  const std::string_view bytes = bytes_;
  const auto key_of = [bytes](const Pair& pair) { return bytes.substr(pair.offset, pair.key_size); };
  std::ranges::sort(pairs_, [&key_of](const Pair& a, const Pair& b) {
    if (a.hash != b.hash) return a.hash < b.hash;
    return std::tuple(key_of(a), a.offset) < std::tuple(key_of(b), b.offset);
  });
  RunWriter run(file);
  for (const Pair& pair : pairs_)
    run.add({Window{}, pair.hash, key_of(pair)}, 1, bytes.substr(pair.offset + pair.key_size, pair.value_size));
  runs_.push_back(run.finish());
  std::string().swap(bytes_);
  std::vector<Pair>().swap(pairs_);
}

bool ViewSorter::merge_some(ViewStore& into, SpillWriter& file) {
  constexpr std::size_t kSliceBytes = std::size_t{1} << 20U;
  constexpr std::size_t kCostOfRecord = 128;
  if (!merger_) {
    flush(file);
    merger_.emplace(runs_, std::clamp<std::size_t>(buffer_bytes_ / (runs_.size() + 1), 512, std::size_t{64} << 10U));
  }
  RunMerger& merger = *merger_;
  std::string value;
  for (std::size_t work = 0; !merger.done(); merger.advance()) {
    if (work >= kSliceBytes) return false;
    value.clear();
    merger.current().append_values_to(value);
    take(merger.current().key().bytes, value, into, file);
    work += kCostOfRecord + value.size();
  }
  end_group(into, file);
  return true;
}

void ViewSorter::take(std::string_view key, std::string_view value, ViewStore& into, SpillWriter& file) {
  // A key with more than this keeps its values apart, so that looking up its neighbours does not read them.
  constexpr std::size_t kMostBesideKey = 2048;
  if (key != group_.key) {
    end_group(into, file);
    group_.key = key;
  }
  if (logic_.layout() == stage::ViewLayout::kMap) {
    if (group_.count != 0 && !logic_.is_refreshed()) logic_.refuse_duplicate(key);
    group_.count = 1;
    group_.values = value;
    return;
  }
  ++group_.count;
  if (group_.first_value) return into.append_values(value, 1, file);
  group_.values += value;
  if (group_.values.size() + group_.count <= kMostBesideKey) return;
  group_.first_value = into.values().size();
  into.append_values(group_.values, group_.count, file);
}

void ViewSorter::end_group(ViewStore& into, SpillWriter& file) {
  if (group_.count == 0) return;
  into.append_group(group_.key, {group_.count, group_.values, group_.first_value}, file);
  group_.count = 0;
  group_.values.clear();
  group_.first_value.reset();
}

}  // namespace millrace::state
