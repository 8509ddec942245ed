#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "state/run_stack.h"

namespace millrace::state {

/// The entries of one key group that are on disk. A run has one record for each of its keys, which hides that key's
/// records in older runs. A record with no value says that the key was removed.
class StateRuns : public RunStack {
 public:
  explicit StateRuns(std::size_t page_bytes) : RunStack({.rule = kRule}, page_bytes) {}

  /// Sets `value`, to nothing if the key is absent.
  void find(const RecordKey& key, std::string& value) const;

  /// An empty run is ignored.
  void add(Extent run, RunIndex index);

  /// Makes `run` the only one.
  void replace_all(Extent run, RunIndex index);

  /// Returns the number of records, which is at least that of the keys.
  std::size_t records() const;

  /// Visits each key that is present, with its value.
  void for_each(const std::function<void(const RecordKey&, std::string_view)>& visit) const;

  /// Makes the largest indexes of a lane's runs coarser, until together they take at most `most_bytes`.
  static void limit_indexes(std::span<StateRuns* const> stacks, std::size_t most_bytes);

 private:
  static constexpr MergeRule kRule{.keeps_newest = true};
};

}  // namespace millrace::state
