#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "millrace/graph/windowing.h"
#include "millrace/stage/keyed.h"

// The untyped side of a stateful DoFn: its cells and timers, for each key and window.
namespace millrace {

enum class TimeDomain : std::uint8_t { kEventTime, kProcessingTime };

namespace stage {

class StateCell {
 public:
  virtual ~StateCell() = default;
  virtual void encode(Encoder& out) const = 0;
  virtual std::size_t bytes() const = 0;
};

/// What a DoFn's `State` declares.
struct StateLayout {
  struct Cell {
    std::string name;
    std::string kind;  ///< Such as "bag", so that one kind's bytes are never read as another's.
    CoderTree coder;
    std::unique_ptr<StateCell> (*decode)(Decoder& in);
  };
  struct Timer {
    std::string name;
    TimeDomain domain;
  };

  Schemas schemas() const;

  std::vector<Cell> cells{};
  std::vector<Timer> timers{};
  graph::Windowing windowing{};
  bool has_expiry_callback = false;
};

/// The timers of one key and window.
class TimerSet {
 public:
  struct Timer {
    Timestamp time;
    std::size_t family;
    std::string tag;
    Timestamp output_time;

    friend auto operator<=>(const Timer&, const Timer&) = default;
  };

  /// Replaces the timer of that family and tag.
  void set(TimeDomain domain, Timer timer);
  void clear(TimeDomain domain, std::size_t family, const std::string& tag);

  bool empty() const { return by_name_.empty(); }
  const std::set<Timer>& in(TimeDomain domain) const { return domain == TimeDomain::kEventTime ? event_ : processing_; }
  Schedule schedule() const;
  std::size_t bytes() const;

 private:
  std::set<Timer>& timers_in(TimeDomain domain) { return domain == TimeDomain::kEventTime ? event_ : processing_; }

  std::set<Timer> event_;
  std::set<Timer> processing_;
  std::map<std::pair<std::size_t, std::string>, std::set<Timer>::iterator> by_name_;
  std::multiset<Timestamp> holds_;
};

struct WindowState {
  bool empty() const;

  std::vector<std::unique_ptr<StateCell>> cells;  ///< As in the layout. A cell that holds nothing is null.
  std::unique_ptr<TimerSet> timers;
};

class UserStateEntry final : public KeyEntry {
 public:
  explicit UserStateEntry(const StateLayout& layout) : layout_(layout) {}
  UserStateEntry(const StateLayout& layout, Decoder& in, const Evolutions& evolutions);

  WindowState& open(const Window& window);

  bool empty() const override { return windows.empty(); }
  Schedule schedule() const override;
  std::size_t bytes() const override;
  void encode(Encoder& out) const override;

  std::map<Window, WindowState> windows;

 private:
  const StateLayout& layout_;
};

}  // namespace stage
}  // namespace millrace
