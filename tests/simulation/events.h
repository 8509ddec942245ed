// The input of the random jobs, and the steps that watch it pass.
#pragma once

#include <fmt/format.h>
#include <millrace/millrace.h>

#include <map>
#include <set>
#include <stdexcept>
#include <vector>

#include "simulation/simulator.h"

namespace millrace::test {

using Number = std::int64_t;

/// A key, and the event's number. The numbers of one partition rise.
using Event = KV<Number, Number>;

/// The events of one job, numbered from 0, and dealt to the partitions in turn.
struct Input {
  static constexpr Number kLag = 8;  ///< A partition's watermark is this far behind the number that it has reached.

  Number count;
  Number partitions;
  Number keys;
  bool has_late_events;

  Number key_of(Number event) const {
    return static_cast<Number>(detail::hash_integer(static_cast<std::uint64_t>(event)) >> 33U) % keys;
  }
  Event event(Number number) const { return {key_of(number), number}; }

  /// Whether it is behind its partition's watermark. It may then be dropped, or not.
  bool may_be_late(Number event) const { return has_late_events && event % 7 == 3; }
  Number time_of(Number event) const { return 1000 + event - (may_be_late(event) ? 60 : event * 5 % kLag); }
  static Number watermark_before(Number event) { return 1000 + event - kLag; }
};

inline Timestamp time_at(Number milliseconds) { return Timestamp(Duration(milliseconds)); }

/// What is outside the job, and so outlives its crashes.
struct World {
  Simulator& simulator;
  Input input;
  Signal has_input{};
  std::map<Number, Number> published{};  ///< How often the step with stable input has been given each event.
  bool checks_deliveries = false;
  std::vector<std::string> faults{};  ///< For callbacks, whose exceptions the engine only logs.
};

/// Reads one partition. It pauses at random, as a source that has caught up does.
struct ReadPartition {
  static OffsetRange initial_restriction(Number) { return {0, INT64_MAX}; }

  Continuation process(Number partition, OffsetTracker& tracker, ManualWatermark& watermark, BundleFinalizer& finalizer,
                       Output<Event>& out) const {
    Simulator& simulator = world->simulator;
    const Input& input = world->input;
    for (Number position = tracker.restriction().begin; tracker.try_claim(position); ++position) {
      const Number event = (position * input.partitions) + partition;
      if (event >= input.count) {
        tracker.mark_done();
        break;
      }
      watermark.advance_to(time_at(Input::watermark_before(event)));
      out.emit_at(time_at(input.time_of(event)), input.event(event));
      if (world->checks_deliveries && event % 16 == 0) expect_delivery(event, finalizer);
      simulator.spend(std::chrono::microseconds(simulator.below(300)));
      if (simulator.one_in(30)) return Continuation::resume();
      if (simulator.one_in(30))
        return Continuation::resume_after(Duration(1 + simulator.below(100))).or_when(world->has_input);
    }
    return Continuation::done();
  }

  void expect_delivery(Number event, const BundleFinalizer& finalizer) const {
    finalizer.after_delivery(std::nullopt, [outside = world, event] {
      if (!outside->published.contains(event))
        outside->faults.push_back(fmt::format("event {} counted as delivered before it was published", event));
    });
  }

  World* world;
};

/// Passes events on, and fails unless those of one key and partition come in the order in which they were read.
struct CheckOrder {
  struct State {
    MapState<Number, Number> latest{"latest"};
  };

  void process(const Event& event, State& state, Output<Event>& out) const {
    const Number partition = event.value % world->input.partitions;
    const Number before = state.latest.find(partition).value_or(-1);
    if (is_order_promised && event.value <= before)
      throw std::runtime_error(fmt::format("event {} came after {}", event.value, before));
    state.latest.put(partition, event.value);
    world->simulator.spend(cost);
    out.emit(event);
  }

  World* world;
  bool is_order_promised;
  std::chrono::microseconds cost;
};

/// Keeps events until the end of the bundle.
struct KeepForBundle {
  void process(const Event& event, Timestamp time) { kept.emplace_back(time, event); }
  void finish_bundle(Output<Event>& out) {
    for (const auto& [time, event] : std::exchange(kept, {})) out.emit_in(Window{}, time, event);
  }

  std::vector<std::pair<Timestamp, Event>> kept{};
};

/// An event that no checkpoint can hold, since it has no coder.
class Opaque {
 public:
  explicit Opaque(Event event) : event_(event) {}
  Event event() const { return event_; }

 private:
  Event event_;
};

}  // namespace millrace::test
