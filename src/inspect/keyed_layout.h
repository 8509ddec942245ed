#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "checkpoint/manifest.h"
#include "inspect/value_type.h"

namespace millrace::inspect {

/// One thing that a keyed step stores for a key: a member of a `State`, a grouping's values, or a list of a join's.
struct Cell {
  enum class Shape : std::uint8_t { kSingle, kList, kSet, kMap, kOrderedList };

  /// For a map, an item is a key and a value. For an ordered list, it is a time, a sequence number and a value.
  const ValueType& item() const { return shape == Shape::kSingle ? *stored : *stored->parts.front(); }

  /// What a set, a map or an ordered list is sorted by.
  const ValueType& sorted_by() const { return shape == Shape::kSet ? item() : *item().parts.front(); }

  Shape shape = Shape::kSingle;
  std::unique_ptr<ValueType> stored{};
  std::string label{};  ///< The JSON fields that say what kind of cell it is, and its name.
};

/// What a keyed step's records hold, as far as its manifest says.
struct KeyedLayout {
  enum class Form : std::uint8_t {
    kValues,     ///< A grouping with one pane for each window.
    kPanes,      ///< A grouping with triggers or merging windows.
    kCells,      ///< A stateful DoFn.
    kTimeKeyed,  ///< An interval join or a pattern; see `transforms/time_keyed.h`.
  };

  /// Throws if the step stores something that this build does not know.
  KeyedLayout(const checkpoint::SavedStep& step, const CoderLayouts& coders);

  // These two throw `DecodeError` if there is no such member.
  const Cell& cell_named(std::string_view name) const;
  std::string_view kind_of_timer(std::string_view name) const;

  Form form = Form::kValues;
  std::unique_ptr<ValueType> key;

  /// A grouping has one. Those of a time-keyed step are in the order in which an entry has them.
  std::vector<Cell> cells;

  std::map<std::string, std::size_t, std::less<>> cell_positions;
  std::map<std::string, std::string_view, std::less<>> timer_kinds;
};

}  // namespace millrace::inspect
