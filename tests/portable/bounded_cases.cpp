#include <algorithm>
#include <memory>
#include <numeric>
#include <stdexcept>

#include "portable/model_cases.h"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

std::string show(const Pair& pair) { return fmt::format("{}={}", pair.key, pair.value); }

Pair sum_group(const KV<std::string, Iterable<Number>>& group) {
  return {group.key, std::accumulate(group.value.begin(), group.value.end(), Number{0})};
}

/// Emits only as its bundle ends, and only if it was set up and started.
struct Buffering {
  void setup() { factor = 10; }
  void start_bundle() { offset = 1; }
  void process(Number number) { held.push_back((number * factor) + offset); }
  void finish_bundle(Output<Number>& out) {
    for (const Number number : std::exchange(held, {})) out.emit(number);
    offset = 0;
  }
  Number factor = 0;
  Number offset = 0;
  std::vector<Number> held{};
};

void elementwise(const PBegin& p) {
  const TupleTag<Number> even("even");
  const TupleTag<std::string> odd("odd");
  const auto split = [even, odd](const std::unique_ptr<Number>& number, MultiOutput& out) {
    if (*number % 2 == 0) {
      out[even].emit(*number);
    } else {
      out[odd].emit(std::to_string(*number));
    }
  };
  const auto parts = p | GenerateSequence(0, 5) | Map([](Number x) { return std::make_unique<Number>(x); }) |
                     ParDo(split).with_output_tags(even, odd);
  PAssert::that(parts[even] | ParDo(Buffering{})).contains_in_any_order({1, 21, 41});
  expect_lines(parts[odd], {"1", "3"});
}

struct Record {
  std::string name;
  std::optional<Number> size;
  std::vector<bool> flags;
};

void coders(const PBegin& p) {
  const std::vector<Record> records{{"\xff\xfe not UTF-8", -1, {true, false}}, {"", std::nullopt, {}}};
  std::vector<Record> twice = records;
  twice.insert(twice.end(), records.begin(), records.end());
  PAssert::that(p | Create(twice) | Reshuffle() | Distinct()).contains_in_any_order(records);

  using Amount = KV<Decimal, Decimal>;
  const auto amounts = p | Create<Amount>({{Decimal("1.50"), Decimal("0.1")}, {Decimal("1.5"), Decimal("0.2")}});
  PAssert::that(amounts | Reshuffle() | Sum::per_key()).contains_in_any_order({{Decimal("1.5"), Decimal("0.3")}});
}

void flatten(const PBegin& p) {
  const auto numbers = p | GenerateSequence(1, 3);
  const auto nothing = PCollectionList<Number>(p) | Flatten();
  const auto tens = numbers | Map([](Number x) { return 10 * x; });
  PAssert::that(PCollectionList(numbers, tens, nothing, numbers) | Flatten())
      .contains_in_any_order({1, 1, 2, 2, 10, 20});
}

void grouping(const PBegin& p) {
  const auto left = p | Create<Pair>({{"a", 1}, {"a", 2}, {"b", 3}});
  const auto right = p | Create<Pair>({{"a", 10}, {"c", 20}});
  expect_lines(left | GroupByKey() | Map(sum_group) | Map(show), {"a=3", "b=3"});
  const auto add = [](const std::pair<Number, Number>& both) { return both.first + both.second; };
  expect_lines(std::tuple(left, right) | Join::inner() | MapValues(add) | Map(show), {"a=11", "a=12"});
  expect_lines(std::tuple(left, right) | Join::semi() | Map(show), {"a=1", "a=2"});
  expect_lines(std::tuple(left, right) | Join::anti() | Map(show), {"b=3"});
  const auto first = [](const Iterable<Number>& values) { return *values.begin(); };
  expect_lines(left | GroupByKey() | SortValues([](Number x) { return Descending{x}; }) | MapValues(first) | Map(show),
               {"a=2", "b=3"});
  PAssert::that(left | Aggregate::by(&Pair::key).with(Count::all(), Max::of(&Pair::value)))
      .contains_in_any_order({{"a", {2, 2}}, {"b", {1, 3}}});
}

void combining(const PBegin& p) {
  const auto numbers = p | GenerateSequence(0, 100'000);
  const auto pairs = numbers | Map([](Number x) { return Pair{x % 2 == 0 ? "even" : "odd", x}; });
  expect_lines(pairs | Sum::per_key() | Map(show), {"even=2499950000", "odd=2500000000"});
  PAssert::that(numbers | Filter([](Number x) { return x < 0; }) | Count::globally()).is_singleton(0);
}

void side_inputs(const PBegin& p) {
  const auto pairs = p | Create<Pair>({{"a", 1}, {"b", 2}});
  const auto none = pairs | Values() | Filter([](Number) { return false; });
  const auto use = [](const Pair& pair, const MapView<std::string, Number>& map,
                      const MultimapView<std::string, Number>& multimap, const std::vector<Number>& list, Number one) {
    return fmt::format("{} {} {} {} {}", pair.key, map.at("b"), multimap.find(pair.key).at(0), list.size(), one);
  };
  expect_lines(pairs | Map(use).with_side_inputs(pairs | AsMap(), pairs | AsMultimap(), none | AsList(),
                                                 none | AsSingleton().with_default(7)),
               {"a 2 1 0 7", "b 2 2 0 7"});
}

void windowed_side_inputs(const PBegin& p) {
  const auto pairs = timed(p, {{"a", 1}, {"b", 12}, {"c", 25}});
  const auto most = pairs | WindowInto(FixedWindows(20ms)) | Values() | Max::globally() | AsSingleton();
  const auto use = [](const Pair& pair, Number top) { return show({pair.key, top}); };
  expect_lines(pairs | WindowInto(FixedWindows(10ms)) | Map(use).with_side_inputs(most), {"a=12", "b=12", "c=25"});
}

void windows(const PBegin& p) {
  const auto pairs = timed(p, {{"a", -3}, {"a", 4}, {"a", 6}});
  expect_lines(pairs | WindowInto(FixedWindows(10ms, 2ms)) | GroupByKey() | Map(sum_group) | Map(describe),
               {"a=-3 in [-8,2) at 1", "a=10 in [2,12) at 11"});
  const auto sums = pairs | WindowInto(SlidingWindows(10ms, 5ms)) | Reshuffle() | Sum::per_key();
  expect_lines(sums | Map(describe),
               {"a=-3 in [-10,0) at -1", "a=1 in [-5,5) at 4", "a=10 in [0,10) at 9", "a=6 in [5,15) at 14"});
  PAssert::that(sums | Values()).in_on_time_pane({at(0), at(10)}).is_singleton(10);
}

void sessions(const PBegin& p) {
  const auto sums =
      timed(p, {{"a", 1}, {"a", 15}, {"a", 8}, {"a", 40}, {"b", 5}}) | WindowInto(Sessions(10ms)) | Sum::per_key();
  // They do not merge again, though they overlap.
  expect_lines(sums | Map([](const Pair& pair) { return Pair{"all", pair.value}; }) | Sum::per_key() | Map(describe),
               {"all=24 in [1,25) at 24", "all=40 in [40,50) at 49", "all=5 in [5,15) at 14"});
}

void timestamp_combiner(const PBegin& p) {
  const auto earliest = WindowInto(FixedWindows(10ms)).with_timestamp_combiner(TimestampCombiner::kEarliest);
  expect_lines(timed(p, {{"a", 3}, {"a", 6}}) | earliest | Sum::per_key() | Map(describe), {"a=9 in [0,10) at 3"});
}

struct Largest {
  static Number create_accumulator() { return 0; }
  static void add_input(Number& most, Number value) { most = std::max(most, value); }
  static void merge(Number& most, Number other) { add_input(most, other); }
  static Number extract_output(Number most) { return most; }
};

struct Remembers {
  static constexpr Number kPerKey = 1500;

  struct State {
    ValueState<Number> count{"count"};
    BagState<Number> bag{"bag"};
    CombiningState<Largest> most{"most"};
    MapState<Number, Number> by_remainder{"by_remainder"};
    SetState<Number> digits{"digits"};
  };

  static void process(const Pair& pair, State& state, Output<std::string>& out) {
    state.bag.add(pair.value);
    state.most.add(pair.value);
    state.by_remainder.put(pair.value % 3, state.by_remainder.find(pair.value % 3).value_or(0) + 1);
    state.digits.insert(pair.value % 10);
    if (++state.count.edit() < kPerKey) return;
    out.emit(fmt::format("{} {} {} {} {}", pair.key, state.bag.take().size(), state.most.read(),
                         state.by_remainder.read().at(0), state.digits.read().size()));
  }
};

void state(const PBegin& p) {
  const auto key = [](Number x) { return Pair{x % 2 == 0 ? "even" : "odd", x}; };
  expect_lines(p | GenerateSequence(0, 2 * Remembers::kPerKey) | Map(key) | ParDo(Remembers{}),
               {"even 1500 2998 500 5", "odd 1500 2999 500 5"});
}

void event_timers(const PBegin& p) {
  expect_lines(
      timed(p, {{"a", 30}, {"a", 2}, {"b", 120}, {"a", 150}}) | WindowInto(FixedWindows(100ms)) | ParDo(Alarms{}),
      {"a alarms2@12 echo@17 alarms30@40 echo@45", "b alarms120@130 echo@135", "a alarms150@160 echo@165"});
}

void processing_timers(const PBegin& p) {
  const auto batches = p | Create<Pair>({{"a", 1}, {"a", 2}, {"b", 4}}) | GroupIntoBatches(100, 50ms);
  const auto total = [](const auto& batch) { return std::accumulate(batch.begin(), batch.end(), Number{0}); };
  expect_lines(batches | MapValues(total) | Sum::per_key() | Map(show), {"a=3", "b=4"});
}

struct Resuming {
  static OffsetRange initial_restriction(Number end) { return {0, end}; }
  static std::vector<OffsetRange> split_restriction(Number, const OffsetRange& all) { return all.split(7); }

  /// Gives way after every third number.
  static Continuation process(Number, OffsetTracker& tracker, Output<Number>& out) {
    for (Number number = tracker.restriction().begin; tracker.try_claim(number); ++number) {
      out.emit(number);
      if (number % 3 == 0) return Continuation::resume_after(5ms);
    }
    return Continuation::done();
  }
};

void splittable(const PBegin& p) {
  PAssert::that(p | Create<Number>({3, 10}) | ParDo(Resuming{}))
      .contains_in_any_order({0, 1, 2, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
}

Number parse(const std::string& text) {
  if (text == "x") throw std::invalid_argument("not a number");
  return std::stoll(text);
}

void dead_letters(const PBegin& p) {
  const auto [numbers, failures] = p | Create({"1", "x"}) | Map(parse).with_failures();
  PAssert::that(numbers | Map([](Number x) { return x; }).with_stable_input()).is_singleton(1);
  expect_lines(failures | Map([](const Failure<std::string>& each) { return each.element + ": " + each.message; }),
               {"x: not a number"});
}

void failure_limit(const PBegin& p) {
  PAssert::that((p | Create({"1", "x"}) | Map(parse).with_failures(1)).output).is_singleton(1);
}

void metrics(const PBegin& p) {
  p | GenerateSequence(1, 5) | named("Measure", ParDo([](Number number) {
                                       Counter("suite", "total").inc(number);
                                       Distribution("suite", "numbers").update(number);
                                     }));
}

void check_metrics(const PipelineResult& result) {
  const MetricResults all = result.metrics();
  const auto is_total = [](const auto& each) { return each.name == "total" && each.step.ends_with("/Measure"); };
  if (all.counter("suite", "total") != 10 || std::ranges::none_of(all.counters, is_total) ||
      all.distribution("suite", "numbers") != DistributionResult{4, 10, 1, 4}) {
    throw std::runtime_error(fmt::format("the metrics are wrong: the total is {}", all.counter("suite", "total")));
  }
}

void bounded_triggers(const PBegin& p) {
  const auto panes = p | GenerateSequence(0, 100) | WindowInto().triggering(Repeatedly(AfterCount(10))).accumulating() |
                     Count::globally().without_defaults();
  PAssert::that(panes).satisfies([](const std::vector<Number>& counts) { return std::ranges::max(counts) == 100; });
}

struct ByParity {
  static std::string name() { return "parity"; }
  static Window assign(Number number, Timestamp) { return make_window(at(0), at(10), number % 2); }
};

void own_windows(const PBegin& p) {
  PAssert::that(p | GenerateSequence(0, 5) | WindowInto(ByParity{}) | Sum::globally().without_defaults())
      .contains_in_any_order({4, 6});
}

}  // namespace

std::vector<ModelCase> bounded_cases() {
  constexpr auto kBounded = ModelCase::Kind::kBounded;
  return {
      {"elementwise", "ParDo, its life cycle, tagged outputs", kBounded, elementwise},
      {"coders", "Structs and any bytes as elements and keys; `Reshuffle`", kBounded, coders},
      {"flatten", "`Flatten`", kBounded, flatten},
      {"grouping", "`GroupByKey`, joins", kBounded, grouping},
      {"combining", "Combines", kBounded, combining},
      {"side_inputs", "Side inputs", kBounded, side_inputs},
      {"windowed_side_inputs", "Windowed side inputs", kBounded, windowed_side_inputs},
      {"windows", "Fixed and sliding windows", kBounded, windows},
      {"sessions", "Sessions", kBounded, sessions},
      {"state", "Value, bag, combining, map and set state", kBounded, state},
      {"event_timers", "Event timers, families, window expiry", kBounded, event_timers},
      {"processing_timers", "Processing timers", kBounded, processing_timers},
      {"by_time", "Joins in time, time order, patterns, a time to live", kBounded, bounded_by_time},
      {"async_calls", "`AsyncMap`, `LookupJoin`", kBounded, async_calls},
      {"splittable", "Bounded splittable DoFns", kBounded, splittable},
      {"dead_letters", "`with_failures()`, stable input", kBounded, dead_letters},
      {"metrics", "Counters and distributions", kBounded, metrics, {}, check_metrics},
      {"timestamp_combiner",
       "Timestamp combiners",
       kBounded,
       timestamp_combiner,
       {{"prism", "ignores timestamp combiners"}}},
      {"bounded_triggers",
       "Early panes of bounded input",
       kBounded,
       bounded_triggers,
       {{"flink_batch", "ignores the trigger"}, {"spark", "ignores the trigger"}}},
      {"own_windows",
       "Windows of your own",
       kBounded,
       own_windows,
       {{"cluster", "knows only global, fixed, sliding and session windows"}}},
      {"failure_limit",
       "A limit on failures above 0",
       kBounded,
       failure_limit,
       {{"cluster", "cannot count failures together"}}},
  };
}

}  // namespace millrace::test
