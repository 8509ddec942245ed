// What a runner such as Dataflow needs of a worker in order to share out its work, to show it, and to drain it.
#include <gmock/gmock.h>
#include <millrace/millrace.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <random>
#include <thread>

#include "sharing_runner.h"

namespace millrace::harness {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Number = std::int64_t;
using Result = SharingRunner::Result;
using SplitResponse = fn_api::ProcessBundleSplitResponse;

constexpr const char* kCompleted = "beam:metric:ptransform_progress:completed:v1";
constexpr const char* kRemaining = "beam:metric:ptransform_progress:remaining:v1";
constexpr const char* kElementCount = "beam:metric:element_count:v1";
constexpr const char* kByteSize = "beam:metric:sampled_byte_size:v1";
constexpr const char* kProcessTime = "beam:metric:pardo_execution_time:process_bundle_msecs:v1";
constexpr const char* kTotalTime = "beam:metric:ptransform_execution_time:total_msecs:v1";

/// A block of the values, in the global window. `key` comes before the block.
template <class T>
std::string element_of(const std::vector<T>& values, std::string_view key = "") {
  Encoder block;
  for (const T& value : values) encode(value, block);
  Encoder out;
  put_header(kGlobalWindows, {}, out);
  out.put_raw(key);
  put_block(values.size(), block.bytes(), out);
  return std::string(out.bytes());
}

template <class T>
std::vector<T> values_in(std::string_view output) {
  std::vector<T> values;
  for (Decoder in(output); in.remaining() != 0;) {
    decode_windowed_header(kGlobalWindows, in);
    for (Decoder block(take_block(in).values); block.remaining() != 0;) values.push_back(decode<T>(block));
  }
  return values;
}

/// A sized restriction ends with its size.
double size_of(std::string_view sized) {
  Decoder in(sized.substr(sized.size() - sizeof(double)));
  return decode<double>(in);
}

/// The payload of the one metric that has this URN and is about that transform or collection.
std::optional<std::string> payload_of(const portable::MonitoringInfos& infos, std::string_view urn,
                                      const std::string& subject) {
  std::optional<std::string> payload;
  for (const model::MonitoringInfo& info : infos) {
    if (info.urn() != urn || info.labels().begin()->second != subject) continue;
    EXPECT_EQ(payload, std::nullopt) << urn << " is reported twice";
    payload = info.payload();
  }
  return payload;
}

std::vector<Number> integers_of(const portable::MonitoringInfos& infos, const char* urn, const std::string& subject) {
  const std::string payload = payload_of(infos, urn, subject).value_or("");
  std::vector<Number> integers;
  for (Decoder in(payload); in.remaining() != 0;) integers.push_back(static_cast<Number>(in.get_varint()));
  return integers;
}

/// The protocol has an iterable of doubles: a count in four bytes, and then eight for each.
double work_of(const portable::MonitoringInfos& infos, const char* urn) {
  const std::string payload = payload_of(infos, urn, "process").value_or(std::string(12, '\xff'));
  EXPECT_EQ(payload.size(), 12U);
  EXPECT_EQ(payload.substr(0, 4), std::string("\0\0\0\1", 4));
  return size_of(payload);
}

class Sharing : public testing::Test {
 protected:
  ~Sharing() override { std::filesystem::remove(path_); }

  /// Each of the source's outputs calls `on_output`, on the bundle's thread, and then leaves the stage as text.
  template <class Source>
  void load_source(const std::string& name, const Source& source, const std::string& runner_name = "dataflow") {
    runner = std::make_unique<SharingRunner>(runner_name, [&](Pipeline& p) {
      const auto outputs = source(p);
      using Value = typename decltype(outputs)::Element;
      outputs | Map([this](const Value& value) {
        on_output();
        return fmt::to_string(value);
      }) | Reshuffle();
    });
    runner->expand(name);
  }

  void load_sequence() {
    load_source("GenerateSequence/Emit", [](Pipeline& p) { return p | GenerateSequence(0, 1); });
  }

  void load_text() {
    load_source("Text/Read", [](Pipeline& p) { return p | named("Text", TextIO::read("unused")); });
  }

  void load_step(const std::function<Number(Number)>& function, const std::string& runner_name = "dataflow") {
    runner = std::make_unique<SharingRunner>(runner_name, [&](Pipeline& p) {
      p | GenerateSequence(0, 1) | Reshuffle() | named("First", Map([](Number x) { return x; })) |
          named("Second", Map(function)) | Reshuffle();
    });
    runner->add_stage("step", "First");
  }

  template <class In, class Restriction>
  std::string sized(const In& element, const Restriction& restriction) {
    const Result result = runner->run("size", {element_of<KV<In, Restriction>>({{element, restriction}})});
    EXPECT_EQ(result.error, "");
    return result.output;
  }

  std::string numbers(Number begin, Number end) { return sized(Bytes(), OffsetRange{begin, end}); }

  FileInfo write_file(const std::string& text) const {
    std::ofstream(path_, std::ios::binary) << text;
    return {.path = path_, .size = std::ssize(text)};
  }

  /// Runs the bundle, and asks for a split at its first output. The bundle is held back until the answer has come, but
  /// is let go to its next claim now and then, as it must be for a cut.
  std::pair<Result, SplitResponse> run_and_split(const std::string& stage, const std::vector<std::string>& elements,
                                                 double fraction, const std::vector<Number>& allowed_points = {}) {
    std::future<SplitResponse> split;
    on_output = [&] {
      if (!split.valid())
        split =
            std::async(std::launch::async, [&] { return runner->split(fraction, elements.size(), allowed_points); });
      split.wait_for(2ms);
    };
    Result result = runner->run(stage, elements);
    on_output = [] {};
    EXPECT_EQ(result.error, "");
    return {std::move(result), split.get()};
  }

  /// Repeats that until a restriction is cut, since a worker declines if it is kept from running for a second.
  std::pair<Result, SplitResponse> run_and_cut(const std::string& stage, const std::vector<std::string>& elements,
                                               double fraction) {
    for (int tries = 0; tries < 20; ++tries) {
      auto outcome = run_and_split(stage, elements, fraction);
      if (outcome.second.primary_roots_size() != 0) return outcome;
    }
    throw std::runtime_error("no restriction was cut");
  }

  std::unique_ptr<SharingRunner> runner;
  std::function<void()> on_output = [] {};

 private:
  std::string path_ = testing::TempDir() + "sharing-" + std::to_string(::getpid());
};

std::vector<std::string> texts_of(Number begin, Number end) {
  std::vector<std::string> texts;
  for (Number number = begin; number < end; ++number) texts.push_back(std::to_string(number));
  return texts;
}

/// Has ranges of numbers that it cannot cut, and whose size is unknown if they are open-ended.
struct Uncut {
  static OffsetRange initial_restriction(const Bytes&) { return {}; }
  static void process(const Bytes&, OffsetTracker& tracker, Output<Number>& out) {
    for (Number number = tracker.restriction().begin; tracker.try_claim(number); ++number) out.emit(number);
  }
};

TEST_F(Sharing, ARestrictionsSizeIsItsPositionsOrItsBytes) {
  load_sequence();
  EXPECT_EQ(size_of(numbers(10, 7000)), 6990);
  load_text();
  const FileInfo file{.path = "unused", .size = 5'000'000'000};
  EXPECT_EQ(size_of(sized(file, OffsetRange{1000, 4000})), 3000);
  EXPECT_EQ(size_of(sized(file, OffsetRange{0, INT64_MAX})), 5e9);
  load_source("Uncut", [](Pipeline& p) { return p | Impulse() | named("Uncut", ParDo(Uncut{})); });
  EXPECT_EQ(size_of(numbers(0, INT64_MAX)), 1);
}

TEST_F(Sharing, ProgressFollowsTheRestrictionInHand) {
  load_sequence();
  const std::vector<std::string> elements{numbers(0, 100), numbers(500, 800)};
  Number seen = 0;
  on_output = [&] {
    const portable::MonitoringInfos infos = runner->progress();
    const bool is_first = integers_of(infos, "beam:metric:data_channel:read_index:v1", "source").at(0) == 0;
    ++seen;
    // The last outputs are flushed after their restriction has ended.
    if (seen > 380) return;
    EXPECT_EQ(work_of(infos, kCompleted) + work_of(infos, kRemaining), is_first ? 100 : 300);
    // The source is up to one batch ahead of this step.
    EXPECT_NEAR(work_of(infos, kCompleted), static_cast<double>(is_first ? seen : seen - 100), 9);
  };
  const Result result = runner->run("process", elements);
  EXPECT_EQ(seen, 400);
  EXPECT_EQ(payload_of(result.response.monitoring_infos(), kRemaining, "process"), std::nullopt);
}

TEST_F(Sharing, CutsTheRestrictionInHandAtTheFraction) {
  load_sequence();
  // In a drain, the truncating transform stands between the source and the DoFn.
  for (const char* stage : {"process", "drain"}) {
    const auto [result, split] = run_and_cut(stage, {numbers(0, 20'000), numbers(20'000, 20'010)}, 0.125);
    EXPECT_EQ(split.channel_splits(0).last_primary_element(), -1);
    EXPECT_EQ(split.channel_splits(0).first_residual_element(), 1);
    const fn_api::BundleApplication& primary = split.primary_roots(0);
    const fn_api::BundleApplication& residual = split.residual_roots(0).application();
    EXPECT_EQ(residual.transform_id(), "process");
    EXPECT_EQ(residual.input_id(), "main");
    // An eighth of two elements is a quarter of the first.
    const auto middle = static_cast<Number>(size_of(primary.element()));
    EXPECT_GE(middle, 5000);
    EXPECT_LT(middle, 9000);
    EXPECT_EQ(size_of(residual.element()), 20'000 - middle);
    EXPECT_TRUE(values_in<std::string>(result.output) == texts_of(0, middle));
    EXPECT_THAT(result.response.residual_roots(), IsEmpty());
    EXPECT_TRUE(values_in<std::string>(runner->run("process", {primary.element()}).output) == texts_of(0, middle));
    EXPECT_TRUE(values_in<std::string>(runner->run("process", {residual.element()}).output) ==
                texts_of(middle, 20'000));
  }
}

TEST_F(Sharing, SplitsBetweenRestrictionsWhereItMayNotCutOne) {
  const auto expect_split_between = [this](const std::vector<Number>& allowed_points) {
    const auto [result, split] =
        run_and_split("process", {numbers(0, 20'000), numbers(20'000, 20'010)}, 0.125, allowed_points);
    EXPECT_THAT(split.primary_roots(), IsEmpty());
    EXPECT_THAT(split.residual_roots(), IsEmpty());
    ASSERT_EQ(split.channel_splits_size(), 1);
    EXPECT_EQ(split.channel_splits(0).last_primary_element(), 0);
    EXPECT_EQ(split.channel_splits(0).first_residual_element(), 1);
    EXPECT_TRUE(values_in<std::string>(result.output) == texts_of(0, 20'000));
  };
  load_sequence();
  expect_split_between({1});
  load_source("Uncut", [](Pipeline& p) { return p | Impulse() | named("Uncut", ParDo(Uncut{})); });
  expect_split_between({});
}

TEST_F(Sharing, GivesUpACutIfTheDoFnMakesNoClaim) {
  load_sequence();
  const std::string all = numbers(0, 100);
  std::optional<SplitResponse> split;
  on_output = [&] {
    if (!split) split = runner->split(0.5, 1);
  };
  const Result result = runner->run("process", {all});
  EXPECT_THAT(split.value_or(SplitResponse()).channel_splits(), testing::SizeIs(1));
  EXPECT_THAT(split.value_or(SplitResponse()).residual_roots(), IsEmpty());
  EXPECT_THAT(result.response.residual_roots(), IsEmpty());
  EXPECT_EQ(values_in<std::string>(result.output), texts_of(0, 100));
}

/// Works through restrictions as a restless runner does. It splits at random moments and fractions, and has some
/// bundles fail at their end, whose primaries it then repeats.
class RandomSplits : public Sharing {
 protected:
  /// Does the work again and again, until every kind of split has been seen often.
  void expect_exactly(const std::vector<std::string>& work, std::vector<std::string> expected) {
    std::ranges::sort(expected);
    for (int round = 0; round < 20 || std::min({cuts_, repeated_cuts_, second_cuts_, checkpoints_}) < 20; ++round) {
      ASSERT_LT(round, 5000) << "too few restrictions were cut: " << cuts_;
      queue_.assign(work.begin(), work.end());
      outputs_.clear();
      while (!queue_.empty()) run_bundle();
      std::ranges::sort(outputs_);
      ASSERT_TRUE(outputs_ == expected) << outputs_.size() << " outputs in place of " << expected.size();
    }
  }

  std::size_t below(std::size_t limit) { return chance_() % limit; }

 private:
  void run_bundle() {
    std::shuffle(queue_.begin(), queue_.end(), chance_);
    primaries_.assign(queue_.end() - static_cast<Number>(1 + below(std::min<std::size_t>(queue_.size(), 3))),
                      queue_.end());
    queue_.resize(queue_.size() - primaries_.size());
    cuts_in_bundle_ = 0;
    on_output = [this] { maybe_split(); };
    const Result result = runner->run(below(4) == 0 ? "drain" : "process", std::vector(primaries_));
    on_output = [] {};
    ASSERT_EQ(result.error, "");
    if (split_.valid()) apply(split_.get());

    if (below(4) == 0) {
      queue_.insert(queue_.end(), primaries_.begin(), primaries_.end());
      repeated_cuts_ += cuts_in_bundle_;
      return;
    }
    for (std::string& output : values_in<std::string>(result.output)) outputs_.push_back(std::move(output));
    for (const auto& root : result.response.residual_roots()) queue_.push_back(root.application().element());
    checkpoints_ += result.response.residual_roots_size();
  }

  void maybe_split() {
    if (split_.valid() && split_.wait_for(0s) == std::future_status::ready) apply(split_.get());
    if (split_.valid() || below(60) != 0) return;
    const double fraction = below(6) == 0 ? 0 : std::uniform_real_distribution<double>()(chance_);
    // A runner's estimate of the number of elements may be wrong either way.
    const std::size_t estimate = primaries_.size() - 1 + below(3);
    split_ = std::async(std::launch::async, [this, fraction, estimate] { return runner->split(fraction, estimate); });
    split_.wait_for(std::chrono::microseconds(below(300)));
  }

  void apply(const SplitResponse& split) {
    if (split.channel_splits().empty()) return;
    const Number first_residual = split.channel_splits(0).first_residual_element();
    ASSERT_EQ(first_residual - split.channel_splits(0).last_primary_element() - 1, split.primary_roots_size());
    ASSERT_EQ(split.residual_roots_size(), split.primary_roots_size());
    for (; std::ssize(primaries_) > first_residual; primaries_.pop_back()) queue_.push_back(primaries_.back());
    if (split.primary_roots().empty()) return;

    ASSERT_EQ(std::ssize(primaries_), first_residual);
    const std::string& primary = split.primary_roots(0).element();
    const std::string& residual = split.residual_roots(0).application().element();
    EXPECT_EQ(size_of(primary) + size_of(residual), size_of(primaries_.back()));
    primaries_.back() = primary;
    queue_.push_back(residual);
    ++cuts_;
    if (++cuts_in_bundle_ > 1) ++second_cuts_;
  }

  std::mt19937_64 chance_{std::random_device()()};
  std::vector<std::string> queue_;
  std::vector<std::string> primaries_;  // What the present bundle answers for.
  std::vector<std::string> outputs_;
  std::future<SplitResponse> split_;
  int cuts_in_bundle_ = 0;
  int cuts_ = 0;
  int second_cuts_ = 0;
  int repeated_cuts_ = 0;
  int checkpoints_ = 0;
};

TEST_F(RandomSplits, NeitherLoseNorRepeatANumber) {
  load_sequence();
  expect_exactly({numbers(-700, 0), numbers(0, 1), numbers(1, 3), numbers(3, 1300)}, texts_of(-700, 1300));
}

TEST_F(RandomSplits, NeitherLoseNorRepeatALine) {
  load_text();
  std::vector<std::string> lines;
  std::string text = "\xEF\xBB\xBF";
  for (int number = 0; number < 2000; ++number) {
    lines.push_back(below(10) == 0 ? "" : fmt::format("{} é{}", number, std::string(below(below(50) + 1), 'x')));
    text += lines.back() + (below(2) == 0 ? "\n" : "\r\n");
  }
  text += lines.emplace_back("the last has no ending");
  const FileInfo file = write_file(text);
  expect_exactly({sized(file, OffsetRange{0, 9001}), sized(file, OffsetRange{9001, file.size})}, lines);
}

/// Cuts only at multiples of 7, which a fraction that is worked out from sizes does not always meet.
struct CutInSevens : Uncut {
  static std::optional<std::pair<OffsetRange, OffsetRange>> cut_restriction(const Bytes&, const OffsetRange& rest,
                                                                            double fraction) {
    const Number middle = (rest.begin + static_cast<Number>(rest.known_size() * fraction * fraction)) / 7 * 7;
    if (middle <= rest.begin || middle >= rest.end) return std::nullopt;
    return std::pair(OffsetRange{rest.begin, middle}, OffsetRange{middle, rest.end});
  }
};

TEST_F(RandomSplits, FollowADoFnsOwnWayOfCutting) {
  load_source("Sevens", [](Pipeline& p) { return p | Impulse() | named("Sevens", ParDo(CutInSevens{})); });
  expect_exactly({numbers(0, 1000), numbers(1000, 2000)}, texts_of(0, 2000));
}

/// Its restriction is how many bytes it says that it is behind. If that is negative, it says nothing.
struct Lagging {
  static Number initial_restriction(const Bytes&) { return 0; }
  static Continuation process(const Bytes&, CursorTracker<Number>& tracker, ManualWatermark&, Output<Number>& out) {
    const Number behind = tracker.cursor();
    if (behind >= 0)
      report_parts(static_cast<std::size_t>(behind), {{.bytes_behind = behind}, {.bytes_behind = behind}});
    out.emit(behind);
    return Continuation::resume();
  }
};

PCollection<Number> lagging(Pipeline& p) { return p | Impulse() | named("Lagging", ParDo(Lagging{})); }

TEST_F(Sharing, AStreamsRestrictionHasTheSizeOfItsBacklog) {
  load_source("Lagging", lagging);
  std::vector<std::string> readers;
  for (const Number behind : {5000, -1, 0, 70}) readers.push_back(sized(Bytes(), behind));
  for (int bundle = 0; bundle < 2; ++bundle) {
    const Result result = runner->run("process", readers);
    std::vector<double> sizes;
    for (const auto& root : result.response.residual_roots()) sizes.push_back(size_of(root.application().element()));
    EXPECT_THAT(sizes, ElementsAre(10'000, 1, 0, 140));
  }
}

TEST_F(Sharing, CountsAndMeasuresOurOwnElements) {
  load_step([](Number x) { return x; });
  runner->run("step", {element_of<Number>({1, 2, 3})});
  // There are enough for the exit to pack them.
  const Result result = runner->run("step", std::vector(10, element_of(std::vector<Number>(100, 300))));
  const portable::MonitoringInfos& infos = result.response.monitoring_infos();
  EXPECT_THAT(integers_of(infos, kElementCount, "in"), ElementsAre(1000));
  EXPECT_THAT(integers_of(infos, kElementCount, "step.out"), ElementsAre(1000));
  EXPECT_THAT(integers_of(infos, "beam:metric:data_channel:read_index:v1", "source"), ElementsAre(10));
  // Each number takes two bytes, and each block three more.
  EXPECT_THAT(integers_of(infos, kByteSize, "in"), ElementsAre(1000, 2030, 2, 3));
}

TEST_F(Sharing, GivesEachMomentToOneTransform) {
  load_sequence();
  const std::string one = numbers(0, 10);
  bool has_slept = false;
  on_output = [&] {
    if (std::exchange(has_slept, true)) return;
    std::this_thread::sleep_for(60ms);
    EXPECT_GE(integers_of(runner->progress(), kProcessTime, "process").at(0), 60);
  };
  // The second bundle must not count the time of the first.
  for (int bundle = 0; bundle < 2; ++bundle, has_slept = false) {
    const auto start = std::chrono::steady_clock::now();
    const portable::MonitoringInfos infos = runner->run("drain", {one}).response.monitoring_infos();
    const Number elapsed = std::chrono::ceil<Duration>(std::chrono::steady_clock::now() - start).count();
    Number total = 0;
    for (const char* transform : {"truncate", "process", "sink"})
      total += integers_of(infos, kTotalTime, transform).at(0);
    EXPECT_GE(integers_of(infos, kTotalTime, "process").at(0), 60);
    // Each of nine phases is rounded.
    EXPECT_LE(total, elapsed + 5);
  }
}

TEST_F(Sharing, SparesFlinkWhatItDoesNotRead) {
  load_step([](Number x) { return x; }, "flink");
  const Result result = runner->run("step", {element_of<Number>({1})});
  std::set<std::string> urns;
  for (const model::MonitoringInfo& info : result.response.monitoring_infos()) urns.insert(info.urn());
  EXPECT_THAT(urns, ElementsAre("beam:metric:data_channel:read_index:v1", kElementCount));
}

TEST_F(Sharing, UsersMetricsNameTheirTransformAndStillTheirStep) {
  load_step([](Number x) {
    Counter("a@b%40", "total").inc(x);
    return x;
  });
  portable::MonitoringInfos infos = runner->run("step", {element_of<Number>({3, 4})}).response.monitoring_infos();
  const auto counter = std::ranges::find(infos, portable::urn::kCounter, &model::MonitoringInfo::urn);
  ASSERT_NE(counter, infos.end());
  EXPECT_EQ(counter->labels().at("PTRANSFORM"), "step");
  EXPECT_EQ(counter->labels_size(), 3);

  // A step may run in two transforms, as a combine does.
  model::MonitoringInfo elsewhere = *counter;
  (*elsewhere.mutable_labels())["PTRANSFORM"] = "another";
  *infos.Add() = elsewhere;
  const MetricResults metrics = portable::user_metrics_of(infos);
  ASSERT_EQ(metrics.counters.size(), 1U);
  EXPECT_EQ(metrics.counters[0].step, "Second");
  EXPECT_EQ(metrics.counter("a@b%40", "total"), 14);
}

/// Emits each second, for ever.
struct Heartbeat {
  struct State {
    EventTimer beat{"beat"};
  };
  static void process(const KV<Number, Number>&, State& state) { state.beat.set(Timestamp(1s)); }
  static void on_timer(Number, Timestamp time, State& state, Output<Number>& out) {
    out.emit(time.time_since_epoch() / 1s);
    state.beat.set(time + 1s);
  }
};

TEST_F(Sharing, ADrainEndsAStreamAndATimerThatKeepsSettingItself) {
  runner = std::make_unique<SharingRunner>("dataflow", [](Pipeline& p) {
    lagging(p) | Reshuffle() | WithKeys([](Number) { return Number{0}; }) | named("Beat", ParDo(Heartbeat{})) |
        Reshuffle();
  });
  runner->expand("Lagging");
  runner->add_stage("beat", "Beat");
  Result last = runner->run("beat", {element_of<KV<Number, Number>>({{0, 0}}, std::string_view("\1\0", 2))}, "");
  // The watermark is at the end of time, so each timer fires as soon as it is set.
  const auto fire_timers = [&](int most) {
    std::vector<Number> beats;
    for (int turn = 0; turn < most && !last.timers.empty(); ++turn) {
      Decoder in(last.timers);
      in.get_sized();
      if (decode_timer_body(kGlobalWindows, in).clear) break;
      last = runner->run("beat", {}, last.timers);
      EXPECT_EQ(last.error, "");
      for (const Number beat : values_in<Number>(last.output)) beats.push_back(beat);
    }
    return beats;
  };
  EXPECT_THAT(fire_timers(3), ElementsAre(1, 2, 3));

  const Result truncated = runner->run("drain", {sized(Bytes(), Number{7})});
  EXPECT_EQ(truncated.error, "");
  EXPECT_EQ(truncated.output, "");
  EXPECT_THAT(truncated.response.residual_roots(), IsEmpty());
  EXPECT_THAT(fire_timers(100), ElementsAre(4, 5));
}

/// Its stage emits a megabyte for each number.
class Delivery : public testing::Test {
 protected:
  Result emit(const std::string& runner_name, std::size_t megabytes, const std::function<void()>& before_send = [] {}) {
    const auto widen = [this](Number, AbortHandlers& job, Output<std::string>& out) {
      if (made++ == 0) job.add([this] { was_cleaned_up = true; });
      out.emit(std::string(MiB(1).bytes, 'x'));
    };
    SharingRunner runner(runner_name, [&](Pipeline& p) {
      p | GenerateSequence(0, 1) | Reshuffle() | named("Widen", ParDo(widen)) | Reshuffle();
    });
    runner.add_stage("step", "Widen");
    runner.before_send = before_send;
    made = 0;
    return runner.run("step", std::vector(megabytes, element_of<Number>({0})));
  }

  std::size_t made = 0;
  bool was_cleaned_up = false;
};

TEST_F(Delivery, PrismAndDataflowGetOutputAsItIsMade) {
  for (const char* runner_name : {"prism", "dataflow"}) {
    std::vector<std::size_t> made_at_each_message;
    const Result result = emit(runner_name, 40, [&] { made_at_each_message.push_back(made); });
    EXPECT_EQ(values_in<std::string>(result.output).size(), 40U);
    EXPECT_LT(made_at_each_message.at(0), 10U);
    EXPECT_EQ(result.messages_after_response, 0U);
  }
}

TEST_F(Delivery, AJavaRunnerHasAllThatItCanQueueBeforeItHearsOfSuccess) {
  const Result result = emit("flink", 40);
  EXPECT_EQ(values_in<std::string>(result.output).size(), 40U);
  EXPECT_EQ(result.messages_after_response, 0U);
}

TEST_F(Delivery, ABundleWhoseOutputIsLostFails) {
  const Result result = emit("flink", 3, [] { throw std::runtime_error("the runner closed the data stream"); });
  EXPECT_THAT(result.error, HasSubstr("closed the data stream"));
  EXPECT_TRUE(was_cleaned_up);
}

TEST_F(Delivery, AJavaRunnerGetsNoMoreThanItCanQueueBeforeTheResult) {
  const Result result = emit("flink", 204);
  EXPECT_EQ(result.error, "");
  EXPECT_LE(result.messages_before_response, 100U);
  EXPECT_GT(result.messages_before_response + result.messages_after_response, 100U);
  EXPECT_GT(result.output.size(), MiB(204).bytes);
}

}  // namespace
}  // namespace millrace::harness
