#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "millrace/base/time.h"
#include "millrace/graph/trigger.h"

namespace millrace {

/// Which timestamp a pane carries.
enum class TimestampCombiner : std::uint8_t { kEndOfWindow, kEarliest, kLatest };

/// Some of a key's windows, and the one that takes their place.
struct WindowMerge {
  std::vector<Window> from;
  Window into;
};

namespace graph {

/// The parameters of windows that Beam knows. A session's size and period are its gap.
struct StandardWindows {
  Duration size{};
  Duration period{};
  Duration offset{};
};

/// Places each element in its windows. Thread-safe.
class WindowFn {
 public:
  enum class Merging : std::uint8_t { kNone, kOverlapping, kCustom };

  virtual ~WindowFn() = default;

  /// Appends to `windows`.
  virtual void assign(const void* element, Timestamp time, std::vector<Window>& windows) const = 0;

  virtual Merging merging() const { return Merging::kNone; }

  /// For `kCustom`: given all of one key's windows.
  virtual std::vector<WindowMerge> merge(const std::vector<Window>&) const { return {}; }

  /// The window of a side input that an element in `main` sees; empty if these windows cannot serve as one.
  virtual std::optional<Window> side_input_window(const Window& main) const = 0;

  /// Empty for a user's own windows.
  virtual std::optional<StandardWindows> standard() const { return std::nullopt; }

  /// What checkpoints know a user's own windows by. Empty for standard ones.
  virtual std::string name() const { return ""; }

  /// Two functions with one description assign alike.
  virtual std::string describe() const = 0;
};

/// How a collection is divided in event time, and when a grouping emits it.
struct Windowing {
  std::shared_ptr<const WindowFn> window_fn{};  ///< Null for the global window.
  Trigger trigger{};
  std::optional<Duration> allowed_lateness{};  ///< Zero, unless it was chosen.
  std::optional<bool> accumulating{};          ///< False, unless it was chosen.
  TimestampCombiner timestamp_combiner = TimestampCombiner::kEndOfWindow;
  bool already_merged = false;

  /// Panes accumulate though no mode was chosen. Only a view's own grouping has this. It is no part of what a
  /// checkpoint compares, since the stored state is the same either way.
  bool keeps_earlier_panes = false;

  bool is_global() const { return window_fn == nullptr; }
  WindowFn::Merging merging() const;
  bool is_merging() const { return merging() != WindowFn::Merging::kNone; }
  Duration lateness() const { return allowed_lateness.value_or(Duration(0)); }

  /// Once the watermark is past this, the window's state is freed and its elements are dropped.
  Timestamp expiry(const Window& window) const {
    return std::min(window.max_timestamp(), kEndOfGlobalWindow - lateness()) + lateness();
  }
  bool has_expired(const Window& window, Timestamp watermark) const { return watermark > expiry(window); }

  /// Nothing is late in a bounded collection, nor in the global window.
  bool has_late_panes(bool unbounded) const { return unbounded && !is_global() && lateness() > Duration(0); }

  /// Whether a grouping may emit a key's window more than once.
  bool has_several_panes(bool unbounded) const {
    return trigger.may_fire_early() || (has_late_panes(unbounded) && trigger.kind != Trigger::Kind::kNever);
  }

  /// Whether a grouping emits each window once, as the watermark passes it, stamped with its end.
  bool has_one_pane(bool unbounded) const;

  /// Whether a worker may combine a key's elements before the grouping sees them.
  bool allows_partial_combine() const;

  /// Why a grouping would lose data or never emit; empty if it would not.
  std::string grouping_fault(bool unbounded) const;

  Windowing after_grouping() const;

  std::string describe_windows() const { return is_global() ? "the global window" : window_fn->describe(); }
  std::string describe() const;
};

}  // namespace graph
}  // namespace millrace
