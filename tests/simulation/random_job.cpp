#include "simulation/random_job.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "checkpoint/unreliable_disk.h"
#include "simulation/events.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;

/// A window's start or the like, a key, and a value.
using Result = std::array<Number, 3>;
using Results = std::vector<Result>;

/// A piece of the job that gives back the events that it is given.
enum class Hop : std::uint8_t { kReshuffle, kSlowStep, kFlatten, kNoCoder, kState, kBundle, kCount };

/// A piece that ends the job.
enum class Branch : std::uint8_t {
  kSums,
  kGroups,
  kSessions,
  kTimers,
  kClock,
  kSideInput,
  kLate,
  kJoin,
  kAggregate,
  kSorted,
  kPublish,
  kCount
};

struct Shape {
  bool is_stream;
  Input input;
  std::vector<std::pair<Hop, microseconds>> hops{};
  std::set<Branch> branches{};
  microseconds last_step_cost{};
};

constexpr Number kWindow = 50;
constexpr Number kGap = 12;

template <class T, std::size_t Count>
T one_of(Simulator& simulator, const std::array<T, Count>& choices) {
  return choices[simulator.below(Count)];
}

Shape draw_shape(Simulator& simulator) {
  const auto number_below = [&simulator](std::size_t limit) { return static_cast<Number>(simulator.below(limit)); };
  const auto cost = [&simulator] { return one_of(simulator, std::array<microseconds, 4>{1us, 50us, 1ms, 10ms}); };
  Shape shape{.is_stream = !simulator.one_in(4), .input = {}, .last_step_cost = cost()};
  shape.input = {.count = 50 + number_below(350),
                 .partitions = 1 + number_below(4),
                 .keys = one_of(simulator, std::array<Number, 3>{1, 5, 40}),
                 .has_late_events = shape.is_stream && simulator.one_in(4)};
  for (std::size_t left = simulator.below(4); left > 0; --left)
    shape.hops.emplace_back(static_cast<Hop>(simulator.below(static_cast<std::size_t>(Hop::kCount))), cost());
  // Only these have results that a model can tell, whichever events turn out late.
  const std::array with_late_events{Branch::kSums, Branch::kLate, Branch::kPublish};
  for (std::size_t left = 1 + simulator.below(3); left > 0; --left) {
    shape.branches.insert(shape.input.has_late_events
                              ? one_of(simulator, with_late_events)
                              : static_cast<Branch>(simulator.below(static_cast<std::size_t>(Branch::kCount))));
  }
  return shape;
}

// The job.

Number milliseconds_of(Timestamp time) { return time.time_since_epoch().count(); }

const auto kWithWindow = [](const Event& sum, const Window& window) {
  return Result{milliseconds_of(window.start), sum.key, sum.value};
};

/// At the end of each period, gives the sum of the key's events so far.
struct RunningSums {
  struct State {
    BagState<Event> waiting{"waiting"};  // By period.
    ValueState<Number> sum{"sum"};
    EventTimerFamily periods{"periods"};
  };

  static void process(const Event& event, Timestamp time, State& state) {
    const Number period = milliseconds_of(time) / kWindow;
    state.waiting.add({period, event.value});
    state.periods.set(std::to_string(period), time_at(((period + 1) * kWindow) - 1));
  }

  static void on_timer(Number key, FiredTimer timer, State& state, Output<Result>& out) {
    const Number period = std::stoll(std::string(timer.tag));
    const std::vector<Event> waiting = state.waiting.read();
    state.waiting.clear();
    for (const Event& each : waiting) {
      if (each.key == period) state.sum.edit() += each.value;
      else state.waiting.add(each);
    }
    out.emit({period, key, state.sum.edit()});
  }
};

PCollection<Event> read_events(Pipeline& p, const Shape& shape, World& world) {
  const Input input = shape.input;
  if (shape.is_stream)
    return p | named("Parts", GenerateSequence(0, input.partitions)) | named("Read", ParDo(ReadPartition{&world}));
  return p | named("Numbers", GenerateSequence(0, input.count)) | ParDo([input](Number number, Output<Event>& out) {
           out.emit_at(time_at(input.time_of(number)), input.event(number));
         });
}

PCollection<Event> add_hops(PCollection<Event> events, const Shape& shape, World& world) {
  bool is_order_promised = shape.is_stream;
  for (std::size_t index = 0; index < shape.hops.size(); ++index) {
    const auto [hop, cost] = shape.hops[index];
    const auto slow = Map([&world, time = cost](const Event& event) {
      world.simulator.spend(time);
      return event;
    });
    if (hop == Hop::kReshuffle) events = events | Reshuffle() | slow;
    if (hop == Hop::kSlowStep) events = events | slow;
    if (hop == Hop::kFlatten) events = PCollectionList(events) | Flatten() | slow;
    if (hop == Hop::kBundle) events = events | ParDo(KeepForBundle{});
    if (hop == Hop::kNoCoder)
      events = PCollectionList(events | Map([](const Event& event) { return Opaque(event); })) | Flatten() |
               Map(&Opaque::event);
    if (hop == Hop::kState)
      events = events | named(fmt::format("State{}", index), ParDo(CheckOrder{&world, is_order_promised, cost}));
    is_order_promised = is_order_promised && hop != Hop::kReshuffle && hop != Hop::kBundle;
  }
  return events | named("Order", ParDo(CheckOrder{&world, is_order_promised, 1us}));
}

/// A stream's events must be in windows to be grouped. This one holds them all, and so is like the global window.
PCollection<Event> in_one_window(const PCollection<Event>& events) {
  return events.is_unbounded() ? events | WindowInto(FixedWindows(24h)) : events;
}

/// Joins each event to a table that has two rows for a key that is even, and none for another. In a bounded job the
/// table is broadcast, unless the job has resumed.
PCollection<Result> join_events(const PCollection<Event>& events, const Shape& shape) {
  const auto rows =
      events.pipeline() | named("TableRows", GenerateSequence(0, shape.input.keys + 1)) |
      ParDo([](Number row, Output<Event>& out) { out.emit_at(time_at(0), Event{row / 2 * 2, 1 + (row % 2)}); });
  const auto table = events.is_unbounded() ? rows | WindowInto(FixedWindows(24h)) : rows;
  return std::tuple(in_one_window(events), table) | named("Join", Join::left_outer()) |
         Map([](const KV<Number, std::pair<Number, std::optional<Number>>>& joined) {
           return Result{joined.value.second.value_or(0), joined.key, joined.value.first};
         });
}

/// Gives each event with how many of its key are below it.
PCollection<Result> rank_events(const PCollection<Event>& events) {
  return in_one_window(events) | named("Ranks", GroupByKey()) | SortValues() |
         ParDo([](const KV<Number, Iterable<Number>>& group, Output<Result>& out) {
           for (Number rank = 0; const Number value : group.value) out.emit({rank++, group.key, value});
         });
}

PCollection<Result> add_branch(Branch branch, const PCollection<Event>& events, const Shape& shape, World& world) {
  const auto fixed = [&events] { return events | WindowInto(FixedWindows(Duration(kWindow))); };
  const auto as_it_is = Map([](const Event& event) { return Result{0, event.key, event.value}; });
  const auto ungroup = ParDo([](const KV<Number, Iterable<Number>>& group, const Window& window, Output<Result>& out) {
    for (const Number value : group.value) out.emit({milliseconds_of(window.start), group.key, value});
  });
  switch (branch) {
    case Branch::kSums:
      return fixed() | named("Sums", Sum::per_key()) | Map(kWithWindow);
    case Branch::kGroups:
      return events | WindowInto(SlidingWindows(Duration(2 * kWindow), Duration(kWindow))) |
             named("Groups", GroupByKey()) | ungroup;
    case Branch::kSessions:
      return events | WindowInto(Sessions(Duration(kGap))) | named("Sessions", GroupByKey()) | ungroup;
    case Branch::kTimers:
      return events | named("Timers", ParDo(RunningSums{}));
    case Branch::kClock: {
      const Trigger trigger = Repeatedly(AfterProcessingTime(20ms));
      return events | WindowInto(GlobalWindows()).triggering(trigger).discarding() | named("Clock", GroupByKey()) |
             ungroup | Map([](const Result& result) { return Result{0, result[1], result[2]}; });
    }
    case Branch::kSideInput: {
      const PCollection<Event> windowed = fixed();
      const auto most = windowed | Values() | named("Most", Max::globally()) | named("MostView", AsSingleton());
      const auto below_most = [&world, cost = shape.last_step_cost](const Event& event, Number top) {
        world.simulator.spend(cost);
        return Result{top, event.key, event.value};
      };
      return windowed | named("Relative", Map(below_most).with_side_inputs(most));
    }
    case Branch::kLate: {
      const auto [on_time, late] = fixed() | SplitLate();
      const auto grouped = on_time | named("OnTime", GroupByKey()) | ungroup;
      const auto with_window = [](const Event& event, Timestamp time) {
        return Result{milliseconds_of(time) / kWindow * kWindow, event.key, event.value};
      };
      return PCollectionList(grouped | WindowInto(GlobalWindows()), late | Map(with_window)) | Flatten();
    }
    case Branch::kJoin:
      return join_events(events, shape);
    case Branch::kAggregate:
      return fixed() | named("Aggregate", Aggregate::by(&Event::key).with(Sum::of(&Event::value), Count::all())) |
             MapValues([](const std::tuple<Number, Number>& both) { return std::get<0>(both); }) | Map(kWithWindow);
    case Branch::kSorted:
      return rank_events(events);
    default: {
      const auto publish = [&world, cost = shape.last_step_cost](const Event& event) {
        world.simulator.spend(cost);
        ++world.published[event.value];
        return event;
      };
      return events | named("Publish", Map(publish).with_stable_input()) | as_it_is;
    }
  }
}

// The model.

Number window_of(const Input& input, Number event) { return input.time_of(event) / kWindow * kWindow; }

/// By window and key.
std::map<std::pair<Number, Number>, Number> sums_of(const Input& input, bool with_late_events) {
  std::map<std::pair<Number, Number>, Number> sums;
  for (Number event = 0; event < input.count; ++event) {
    if (with_late_events || !input.may_be_late(event)) sums[{window_of(input, event), input.key_of(event)}] += event;
  }
  return sums;
}

Number session_start(const Input& input, Number event) {
  Number start = input.time_of(event);
  for (Number before = start + 1; before != start;) {
    before = start;
    for (Number other = std::max<Number>(start - 1000 - kGap, 0);
         other < std::min(input.count, start - 1000 + Input::kLag); ++other) {
      const Number time = input.time_of(other);
      if (input.key_of(other) == input.key_of(event) && time < start && time + kGap > start) start = time;
    }
  }
  return start;
}

Results model_of(Branch branch, const Input& input) {
  Results results;
  if (branch == Branch::kSums || branch == Branch::kAggregate || branch == Branch::kTimers) {
    std::map<Number, Number> running;
    for (const auto& [place, sum] : sums_of(input, true)) {
      const auto [window, key] = place;
      results.push_back(branch != Branch::kTimers ? Result{window, key, sum}
                                                  : Result{window / kWindow, key, running[key] += sum});
    }
    return results;
  }
  std::map<Number, Number> most;
  std::map<Number, Number> ranks;
  for (Number event = 0; event < input.count; ++event) most[window_of(input, event)] = event;
  for (Number event = 0; event < input.count; ++event) {
    const Number window = window_of(input, event);
    Number first = 0;
    if (branch == Branch::kGroups || branch == Branch::kLate) first = window;
    if (branch == Branch::kSessions) first = session_start(input, event);
    if (branch == Branch::kSideInput) first = most[window];
    if (branch == Branch::kSorted) first = ranks[input.key_of(event)]++;
    const bool has_matches = branch == Branch::kJoin && input.key_of(event) % 2 == 0;
    if (has_matches) first = 1;
    results.push_back({first, input.key_of(event), event});
    if (has_matches) results.push_back({2, input.key_of(event), event});
    if (branch == Branch::kGroups) results.push_back({window - kWindow, input.key_of(event), event});
  }
  return results;
}

/// A late event may be dropped or counted. Either way, a window has one sum, with all the events that were on time.
void check_sums_with_late_events(const Results& results, const Input& input) {
  auto least = sums_of(input, false);
  auto most = sums_of(input, true);
  for (const auto& [window, key, sum] : results) {
    const auto all = most.extract({window, key});
    if (all.empty()) throw std::runtime_error(fmt::format("key {} has a second sum in window {}", key, window));
    if (sum < least[{window, key}] || sum > all.mapped())
      throw std::runtime_error(fmt::format("key {} has the impossible sum {} in window {}", key, sum, window));
    least.erase({window, key});
  }
  if (!least.empty()) throw std::runtime_error(fmt::format("{} sums are missing", least.size()));
}

void check(Branch branch, Results results, const Input& input) {
  if (branch == Branch::kSums && input.has_late_events) return check_sums_with_late_events(results, input);
  Results model = model_of(branch, input);
  std::ranges::sort(model);
  std::ranges::sort(results);
  if (results == model) return;
  const auto [got, wanted] = std::ranges::mismatch(results, model);
  const auto text = [](bool exists, auto result) {
    return exists ? fmt::format("({}, {}, {})", (*result)[0], (*result)[1], (*result)[2]) : "nothing";
  };
  throw std::runtime_error(fmt::format("branch {} has {} results and the model {}; it first has {} for {}",
                                       static_cast<int>(branch), results.size(), model.size(),
                                       text(got != results.end(), got), text(wanted != model.end(), wanted)));
}

/// Stable input is at least once across crashes, and exactly once across stops.
void check_published(const World& world, const SeedReport& report) {
  if (std::ssize(world.published) != world.input.count)
    throw std::runtime_error(fmt::format("{} of {} events were published", world.published.size(), world.input.count));
  for (const auto& [event, times] : world.published) {
    if (std::cmp_greater(times, 1 + report.crashes))
      throw std::runtime_error(fmt::format("event {} was published {} times", event, times));
  }
}

// The runs.

PipelineOptions draw_options(Simulator& simulator, const std::string& temp_location) {
  return {.workers = one_of(simulator, std::array<std::size_t, 8>{1, 2, 2, 3, 4, 7, 16, 64}),
          .memory_limit = one_of(simulator, std::array{KiB(16), KiB(128), MiB(64), MiB(64)}),
          .temp_location = temp_location,
          .checkpoint_dir = "simulated://state",
          .checkpoint_interval = one_of(simulator, std::array<Duration, 3>{20ms, 150ms, 10s}),
          .tuning = {.batch_size = one_of(simulator, std::array<std::size_t, 3>{2, 16, 1024}),
                     .slice_bytes = one_of(simulator, std::array<std::size_t, 3>{256, 1024, 262144})}};
}

void note_status(const runner::JobStatus& status, SeedReport& report) {
  report.checkpoints += status.checkpoints.size();
  const auto has_spilled = [](const runner::StepStatus& step) { return step.spilled_bytes != 0; };
  if (std::ranges::any_of(status.steps, has_spilled)) ++report.runs_that_spilled;
}

bool has_restored_queue(engine::Engine& engine) {
  const engine::Plan& plan = engine.spec().plan();
  for (engine::StageId id = 0; id < plan.stages.size(); ++id) {
    const engine::PlannedStage& stage = plan.stages[id];
    const bool is_usually_empty = (stage.is_keyed() || stage.root == engine::Root::kQueue) && !stage.publishes &&
                                  !stage.producers.empty() && stage.awaited.empty();
    if (is_usually_empty && engine.worker_context().queues[id].rows() != 0) return true;
  }
  return false;
}

Simulator::End run_once(const Shape& shape, World& world, const std::string& temp_location, SeedReport& report) {
  constexpr std::size_t kMostInterruptions = 4;
  Simulator& simulator = world.simulator;
  Pipeline p(draw_options(simulator, temp_location));
  const PCollection<Event> events = add_hops(read_events(p, shape, world), shape, world);
  std::vector<std::pair<Branch, graph::StepId>> collected;
  collected.reserve(shape.branches.size());
  for (const Branch branch : shape.branches) {
    const std::string name = fmt::format("Results{}", static_cast<int>(branch));
    collected.emplace_back(branch, (add_branch(branch, events, shape, world) | named(name, Collect())).step);
  }

  const bool is_interrupted = report.crashes + report.stops < kMostInterruptions && !simulator.one_in(4);
  const bool crashes = !simulator.one_in(3);
  const std::size_t interruption = simulator.below(one_of(simulator, std::array<std::size_t, 3>{100, 400, 1500}));
  std::size_t moves = 0;
  const auto act = [&](engine::Engine& engine) {
    if (moves == 0 && has_restored_queue(engine)) ++report.runs_with_restored_queues;
    if (simulator.one_in(100)) world.has_input.notify();
    if (simulator.one_in(300)) engine.scheduler().request_checkpoint();
    if (moves++ != interruption || !is_interrupted) return true;
    note_status(engine.status(), report);
    if (!crashes) engine.scheduler().request(engine::Ending::kStopping);
    return !crashes;
  };
  return simulator.run(p, act, [&](engine::Engine& engine) {
    if (moves <= interruption || !is_interrupted) note_status(engine.status(), report);
    for (const auto& [branch, step] : collected)
      check(branch, *static_cast<const Results*>(engine.collected(step)), shape.input);
  });
}

}  // namespace

SeedReport run_random_job(std::uint64_t seed, const std::string& temp_location) {
  register_file_system("simulated", std::make_shared<UnreliableDisk>());
  Simulator simulator(seed);
  const Shape shape = draw_shape(simulator);
  const bool publishes = shape.branches.contains(Branch::kPublish);
  World world{.simulator = simulator, .input = shape.input, .checks_deliveries = publishes};

  SeedReport report;
  for (;;) {
    const Simulator::End end = run_once(shape, world, temp_location, report);
    if (!world.faults.empty()) throw std::runtime_error(world.faults.front());
    if (end == Simulator::End::kDone) break;
    ++(end == Simulator::End::kCrashed ? report.crashes : report.stops);
  }
  if (publishes) check_published(world, report);
  report.trace = simulator.trace();
  return report;
}

}  // namespace millrace::test
