// Leaves a checkpoint with every kind of state, for the `millrace` command to look inside.
//
// With --pipeline=stream it reads the events in --input, whose lines are "MILLISECONDS KEY ID", and moves the watermark
// to --watermark. It stops once its standard input is closed. `state_model.py` works out what each step should hold.
#include <millrace/coders/json.h>
#include <millrace/millrace.h>

#include <atomic>
#include <cstdio>
#include <fstream>
#include <limits>
#include <thread>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

using Number = std::int64_t;

struct Money {
  Number cents = 0;
  std::string currency;
};

}  // namespace

template <>
struct millrace::Coder<Money> {
  static constexpr std::string_view name = "acme.Money.v1";
  static constexpr bool deterministic = true;

  static void encode(const Money& money, Encoder& out) {
    millrace::encode(money.cents, out);
    out.put_raw(money.currency);
  }
  static Money decode(Decoder& in) { return {millrace::decode<Number>(in), std::string(in.get_raw(3))}; }
};

namespace {

struct Options {
  std::string pipeline = "stream";
  std::string input;
  Number watermark = 0;

  void declare(mr::Flags& flags) {
    flags.add("pipeline", pipeline, "stream, groups, odd_values, batch or endless");
    flags.add("input", input, "A file of events, or for the batch a pattern");
    flags.add("watermark", watermark, "In milliseconds");
  }
};

struct Event {
  Number id = 0;
  std::string text;
};

using KeyedEvent = mr::KV<std::string, Event>;

/// Its order is not that of its field, which a reader of the checkpoint cannot know.
struct Backwards {
  Number number = 0;

  bool operator<(const Backwards& other) const { return number > other.number; }
};

struct AddUp {
  static Number create_accumulator() { return 0; }
  static void add_input(Number& sum, Number id) { sum += id; }
  static void merge(Number& sum, Number other) { sum += other; }
  static Number extract_output(Number sum) { return sum; }
};

struct UseEveryCell {
  struct State {
    mr::ValueState<Event> last{"last"};
    mr::CombiningState<AddUp> sum{"sum"};
    mr::BagState<Event> bag{"bag"};
    mr::MapState<Number, std::string> map{"map"};
    mr::MapState<Backwards, Number> backwards{"backwards"};
    mr::SetState<std::string> set{"set"};
    mr::OrderedListState<Number> list{"list"};
    mr::EventTimerFamily alarms{"alarms"};
    mr::ProcessingTimer someday{"someday"};
  };

  static void process(const KeyedEvent& pair, mr::Timestamp time, State& state) {
    const Event& event = pair.value;
    state.last.write(event);
    state.sum.add(event.id);
    state.bag.add(event);
    state.list.add(time, event.id);
    state.someday.set(mr::Timestamp(std::chrono::sys_days(2200y / 1 / 1)), time + 2h);

    // These keys come again and again, so that pages have records that newer ones replace or erase.
    const Number slot = (event.id * 7919 % 1009) - 500;
    if (event.id % 5 == 0) {
      state.map.erase(slot);
      state.backwards.erase({slot});
      state.set.erase(std::to_string(slot));
      state.alarms.clear(std::to_string(slot));
    } else {
      state.map.put(slot, event.text);
      state.backwards.put({slot}, event.id);
      state.set.insert(std::to_string(slot));
      state.alarms.set(std::to_string(slot), time + 2h, time + 1h);
    }
  }

  static void on_timer(const std::string&) {}
};

/// Keeps a key's latest id, unless that is a multiple of 3, which removes the key.
struct KeepLatest {
  struct State {
    mr::ValueState<Number> id{"id"};
  };

  static void process(const KeyedEvent& pair, State& state) {
    state.id.write(pair.value.id);
    if (pair.value.id % 3 == 0) state.id.clear();
  }
};

void add_groupings(const mr::PCollection<KeyedEvent>& events) {
  const auto seconds = events | mr::WindowInto(mr::FixedWindows(1s));
  seconds | mr::named("Groups", mr::GroupByKey());
  seconds | mr::named("Counts", mr::Count::per_key());
}

void add_other_steps(const mr::PCollection<KeyedEvent>& events) {
  events |
      mr::WindowInto(mr::FixedWindows(1h))
          .triggering(mr::Repeatedly(mr::AfterCount(1'000'000)))
          .with_allowed_lateness(0s)
          .accumulating() |
      mr::named("Panes", mr::GroupByKey());
  events | mr::WindowInto(mr::Sessions(3ms)) | mr::named("Sessions", mr::GroupByKey());

  events | mr::named("Cells", mr::ParDo(UseEveryCell{}));
  events | mr::named("Latest", mr::ParDo(KeepLatest{}));
  events | mr::WindowInto(mr::FixedWindows(4ms)).with_allowed_lateness(1h).discarding() |
      mr::named("Windows", mr::ParDo(KeepLatest{}));

  const auto every = [&events](Number step, Number rest) {
    return events | mr::Filter([=](const KeyedEvent& pair) { return pair.value.id % step == rest; });
  };
  std::tuple(every(2, 0), every(50, 1)) | mr::named("Join", mr::IntervalJoin::full_outer(-1h, 1h));
  const auto starts = [](const Event& event) { return event.id % 97 == 0; };
  // Since this takes the match too, no event can be filtered out before it has waited.
  const auto never = [](const Event&, const mr::Match<Event>&) { return false; };
  events | mr::named("Pattern", mr::FindMatches(mr::Pattern<Event>::begin(starts).followed_by(never).within(1h)));

  // The hour never ends, so the view gathers its events, and the step that reads it keeps its own waiting.
  const auto hours = events | mr::WindowInto(mr::FixedWindows(1h));
  const auto view = hours | mr::named("View", mr::AsList());
  const auto count = [](const KeyedEvent&, const mr::ListView<KeyedEvent>& all) { return all.size(); };
  hours | mr::named("Waits", mr::Map(count).with_side_inputs(view));
}

template <class T>
void stop_when_told(const mr::PipelineResult& job, const mr::Channel<T>& channel, const Options& options) {
  channel.advance_watermark(mr::Timestamp(mr::Duration(options.watermark)));
  std::getchar();
  job.stop();
  job.wait_until_finish();
}

void run_stream(const mr::PipelineOptions& all_options) {
  const auto& options = all_options.as<Options>();
  mr::Pipeline p(all_options);
  const mr::Channel<KeyedEvent> channel;
  const auto events = p.apply("Events", channel.read());
  add_groupings(events);
  if (options.pipeline == "stream") add_other_steps(events);
  const mr::PipelineResult job = p.run();

  std::ifstream input(options.input);
  Number time = 0;
  for (KeyedEvent pair; input >> time >> pair.key >> pair.value.id;) {
    pair.value.text = fmt::format("event number {}", pair.value.id);
    channel.push(pair, mr::Timestamp(mr::Duration(time)));
  }
  stop_when_told(job, channel, options);
}

struct Tree {
  Number number = 0;
  std::vector<Tree> children;
};

/// It has every type that a key may have.
struct OddKey {
  bool flag = false;
  Number number = 0;
  std::uint64_t large = 0;
  std::string text;
  mr::Timestamp time;
  std::chrono::sys_seconds second;
  mr::Duration duration{};
  mr::Decimal decimal;
  std::optional<std::optional<std::int8_t>> maybe;
  std::variant<Number, std::string> either;
  std::array<std::uint8_t, 2> array{};
  std::tuple<Number, mr::Bytes> tuple;
  Tree tree;
};

struct OddValue {
  std::vector<double> doubles;
  float single = 0;
  std::vector<Number> numbers;
  std::vector<std::string> texts;
  nlohmann::json json;
};

template <class Key, class Value>
struct KeepValue {
  struct State {
    mr::ValueState<Value> value{"value\x1b[2J"};
  };

  static void process(const mr::KV<Key, Value>& pair, State& state) { state.value.write(pair.value); }
};

template <class Key, class Value>
void keep(const mr::PCollection<Number>& ids, const std::string& name, Key (*key_of)(Number), const Value& value) {
  ids | mr::Map([key_of, value](Number id) { return mr::KV<Key, Value>{key_of(id), value}; }) |
      mr::named(name, mr::ParDo(KeepValue<Key, Value>{}));
}

OddKey odd_key_of(Number id) {
  OddKey key{.flag = id % 2 == 0,
             .number = -id,
             .large = std::numeric_limits<std::uint64_t>::max() - static_cast<std::uint64_t>(id),
             .text = id % 2 == 0 ? "\xff" : "\x1b]0;é\a",
             .time = id == 0 ? mr::kMinTimestamp : mr::Timestamp(mr::Duration(id)),
             .second = std::chrono::sys_seconds(std::chrono::seconds(-id)),
             .duration = mr::Duration(id),
             .decimal = mr::Decimal::from_units(id, 2),
             .maybe = {},
             .either = id,
             .array = {1, 255},
             .tuple = {id, mr::Bytes("b")},
             .tree = {id, {{1, {}}}}};
  if (id % 3 == 1) key.maybe.emplace();
  if (id % 3 == 2) key.maybe = -1;
  if (id % 2 == 1) key.either = "text";
  return key;
}

std::string odd_text_of(Number id) {
  const std::array<std::string, 6> texts{"", "12", "\"quoted\"", "\xff\xfe", "\x1b[31m", "[1,2]"};
  return texts.at(static_cast<std::size_t>(id));
}

void run_odd_values(const mr::PipelineOptions& options) {
  using Doubles = std::numeric_limits<double>;
  using Numbers = std::numeric_limits<Number>;
  constexpr Number kExact = (Number{1} << 53U) - 1;
  const OddValue value{
      .doubles = {Doubles::quiet_NaN(), Doubles::infinity(), -Doubles::infinity(), -0.0, 0.1, 5e-324, 1e21, 3},
      .single = 0.1F,
      .numbers = {Numbers::min(), -kExact - 1, -kExact, kExact, kExact + 1, Numbers::max()},
      .texts = {std::string("\0\x1b\x7f\n\"\\", 6), "\xc2\x9b\xe2\x80\xae", "é😀", "\xc3", "\xed\xa0\x80"},
      .json = {{"list", {1, nullptr, "\x1b"}}, {"nan", Doubles::quiet_NaN()}}};

  mr::Pipeline p(options);
  const mr::Channel<Number> channel;
  const auto ids = p.apply("Ids", channel.read());
  keep(ids, "Odd", odd_key_of, value);
  keep(ids, "Texts", odd_text_of, Number{0});
  keep(ids, "Wallets", +[](Number id) { return Money{id, "EUR"}; }, Money{-5, "USD"});
  const mr::PipelineResult job = p.run();
  for (Number id = 0; id < 6; ++id) channel.push(id);
  stop_when_told(job, channel, options.as<Options>());
}

/// Stops a batch job soon after it has begun to read, so that its checkpoint has files and offsets.
void run_batch(const mr::PipelineOptions& options) {
  std::atomic<Number> count = 0;
  mr::Pipeline p(options);
  p | mr::named("Read", mr::TextIO::read(options.as<Options>().input)) | mr::Map([&count](const std::string& line) {
    std::this_thread::sleep_for(1ms);
    ++count;
    return KeyedEvent{line, {}};
  }) | mr::named("Lines", mr::GroupByKey());
  const mr::PipelineResult job = p.run();
  while (count < 100) std::this_thread::sleep_for(1ms);
  job.stop();
  job.wait_until_finish();
}

/// Rewrites its few keys until it is killed, so that each checkpoint makes an earlier one's files needless.
void run_endless(const mr::PipelineOptions& options) {
  mr::Pipeline p(options);
  const mr::Channel<KeyedEvent> channel;
  p.apply("Events", channel.read()) | mr::named("Latest", mr::ParDo(KeepLatest{}));
  const mr::PipelineResult job = p.run();
  for (Number id = 1; channel.push({std::to_string(id % 10), {id, ""}}); id += 3) std::this_thread::sleep_for(1ms);
  job.wait_until_finish();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const auto options = mr::PipelineOptions::from_args<Options>(argc, argv);
    const std::map<std::string, void (*)(const mr::PipelineOptions&)> pipelines{{"stream", run_stream},
                                                                                {"groups", run_stream},
                                                                                {"odd_values", run_odd_values},
                                                                                {"batch", run_batch},
                                                                                {"endless", run_endless}};
    pipelines.at(options.as<Options>().pipeline)(options);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
