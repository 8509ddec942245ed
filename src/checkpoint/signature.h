#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "millrace/base/time.h"
#include "millrace/graph/source_identity.h"
#include "millrace/graph/windowing.h"

// What gives a step's saved state its meaning, and so must not change between runs. These structs are part of the
// checkpoint format. They are apart from the graph's, which may change freely.
namespace millrace::checkpoint {

struct SavedWindows {
  enum class Kind : std::uint8_t { kGlobal, kSliding, kSessions, kCustom };

  Kind kind = Kind::kGlobal;
  Duration size{};  ///< For sessions, the gap.
  Duration period{};
  Duration offset{};
  std::string name{};  ///< Of a user's own.

  static SavedWindows of(const graph::Windowing& windowing);

  friend bool operator==(const SavedWindows&, const SavedWindows&) = default;
};

struct SavedTrigger {
  enum class Kind : std::uint8_t {
    kDefault,
    kAfterWatermark,
    kAfterCount,
    kAfterProcessingTime,
    kRepeatedly,
    kAfterEach,
    kAfterFirst,
    kAfterAll,
    kOrFinally,
    kNever,
  };

  Kind kind = Kind::kDefault;
  std::int64_t count = 0;
  Duration delay{};
  Duration alignment{};
  std::vector<SavedTrigger> children{};

  friend bool operator==(const SavedTrigger&, const SavedTrigger&) = default;
};

/// When a keyed step emits a window, and what.
struct SavedPanes {
  enum class Stamp : std::uint8_t { kEndOfWindow, kEarliest, kLatest };

  bool already_merged = false;
  SavedTrigger trigger{};
  Duration lateness{};
  bool accumulating = false;
  Stamp stamp = Stamp::kEndOfWindow;

  static SavedPanes of(const graph::Windowing& windowing);

  friend bool operator==(const SavedPanes&, const SavedPanes&) = default;
};

struct Signature {
  enum class Kind : std::uint8_t {
    kSource,
    kElements,
    kGroups,   ///< Of a grouping with one pane for each window.
    kPanes,    ///< Of any other grouping.
    kCells,    ///< Of a stateful DoFn.
    kUnknown,  ///< A version 1 signature that could not be read. It matches nothing.
  };

  Kind kind = Kind::kSource;
  SourceIdentity source{};
  std::string combiner{};  ///< See `graph::Step`.
  SavedWindows windows{};
  SavedPanes panes{};

  /// Whether a step with this signature can take the state that was saved under the other.
  bool continues(const Signature& saved) const;

  /// For messages only.
  std::string describe() const;
};

}  // namespace millrace::checkpoint
