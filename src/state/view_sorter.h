#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/stage/view.h"
#include "state/sorted_run.h"
#include "state/view_store.h"

namespace millrace::state {

/// Turns the pairs of a map or a multimap into the groups of a `ViewStore`, by sorting them in runs and then merging
/// those. A key's values keep the order in which they came. Used by one thread at a time.
class ViewSorter {
 public:
  ViewSorter(const stage::ViewLogic& logic, std::size_t buffer_bytes) : logic_(logic), buffer_bytes_(buffer_bytes) {}

  void add(std::string_view key, std::string_view value, SpillWriter& file);
  void flush(SpillWriter& file);

  std::size_t buffered_bytes() const { return bytes_.size() + (pairs_.size() * sizeof(Pair)); }

  /// Does a slice of the merging, and returns whether all is done. Nothing may be added after the first call.
  bool merge_some(ViewStore& into, SpillWriter& file);

 private:
  /// Its key and then its value lie in `bytes_`.
  struct Pair {
    std::size_t offset;
    std::size_t key_size;
    std::size_t value_size;
    std::uint32_t hash;
  };

  /// The key that the merge has reached.
  struct Group {
    std::string key{};
    std::size_t count = 0;
    std::string values{};
    std::optional<std::size_t> first_value{};
  };

  void take(std::string_view key, std::string_view value, ViewStore& into, SpillWriter& file);
  void end_group(ViewStore& into, SpillWriter& file);

  const stage::ViewLogic& logic_;
  std::size_t buffer_bytes_;
  std::string bytes_;
  std::vector<Pair> pairs_;
  std::vector<Extent> runs_;
  std::optional<RunMerger> merger_;
  Group group_;
};

}  // namespace millrace::state
