// Gives a few keys more state than fits in memory, reads all of it back, and checks it. It prints a line of
// `name=value` figures, and fails if the result is wrong.
//
// With --checkpoint_dir, which must be empty, it runs three jobs in turn. The first builds the state, the second
// resumes and adds ten values, and the third resumes and checks. The figures then say how much the second one wrote.
#include <millrace/millrace.h>
#include <sys/resource.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

using Number = std::int64_t;

struct Options {
  std::string shape = "bag";
  mr::ByteSize size = mr::MiB(200);
  Number value_bytes = 200;
  Number keys = 1;

  void declare(mr::Flags& flags) {
    flags.add("shape", shape, "bag, map, random_map, list, session, sessions, windows or timers");
    flags.add("size", size, "Of all the values");
    flags.add("value_bytes", value_bytes, "Of each value");
    flags.add("keys", keys, "How many keys share the values");
  }
};

struct Value {
  Number number = 0;
  std::string noise;
};

using Pair = mr::KV<Number, Value>;

std::uint64_t scramble(Number number) { return mr::detail::hash_integer(static_cast<std::uint64_t>(number)); }
mr::Timestamp time_of(Number number) { return mr::Timestamp(mr::Duration(2 * number)); }

Value make_value(Number number, Number bytes) {
  return {number, std::string(static_cast<std::size_t>(bytes), static_cast<char>(scramble(number)))};
}

void require(bool holds, const char* claim) {
  if (!holds) throw std::runtime_error(fmt::format("it is not true that {}", claim));
}

/// What was read back. Its digest does not depend on the order.
struct Tally {
  void add(const Value& value) {
    require(value.noise == make_value(value.number, value_bytes).noise, "a value is intact");
    ++count;
    digest += scramble(value.number);
  }

  Number value_bytes = 0;
  std::atomic<Number> count = 0;
  std::atomic<std::uint64_t> digest = 0;
};

struct KeepInBag {
  struct State {
    mr::BagState<Value> values{"values"};
  };

  static void process(const Pair& pair, State& state) { state.values.add(pair.value); }

  void on_window_expiration(Number, State& state) const {
    for (const Value& value : state.values.read()) tally->add(value);
  }

  Tally* tally;
};

/// With random keys, each element also looks up one of its key's earlier values.
struct KeepInMap {
  struct State {
    mr::MapState<std::uint64_t, Value> values{"values"};
  };

  void process(const Pair& pair, State& state) const {
    const Number number = pair.value.number;
    state.values.put(is_random ? scramble(number) : static_cast<std::uint64_t>(number), pair.value);
    if (!is_random) return;
    const auto choices = static_cast<std::uint64_t>((number / keys) + 1);
    const Number earlier = number - (keys * static_cast<Number>(scramble(-number) % choices));
    require(state.values.find(scramble(earlier)).value_or(Value{-1, ""}).number == earlier, "a value is found");
  }

  void on_window_expiration(Number, State& state) const {
    std::uint64_t previous = 0;
    for (const auto& [key, value] : state.values.read()) {
      require(std::exchange(previous, key) <= key, "the keys are in order");
      tally->add(value);
    }
  }

  Tally* tally;
  bool is_random;
  Number keys;
};

/// The values come a little out of order, and leave a second at a time, as one side of an interval join does.
struct KeepInList {
  struct State {
    mr::OrderedListState<Value> values{"values"};
  };

  static void process(const Pair& pair, mr::Timestamp time, State& state) {
    state.values.add(time + mr::Duration(scramble(pair.value.number) % 1000), pair.value);
  }

  void on_window_expiration(Number, State& state) const {
    while (const auto first = state.values.first()) {
      for (const auto [time, value] : state.values.read_range(first->time, first->time + 1s)) tally->add(value);
      state.values.erase_before(first->time + 1s);
    }
  }

  Tally* tally;
};

/// Each value has a timer of its own, whose tag holds it.
struct KeepInTimers {
  struct State {
    mr::EventTimerFamily values{"values"};
  };

  static void process(const Pair& pair, mr::Timestamp time, State& state) {
    state.values.set(fmt::format("{} {}", pair.value.number, pair.value.noise), time);
  }

  void on_timer(Number, const mr::FiredTimer& timer) const {
    const std::string tag(timer.tag);
    tally->add({std::stoll(tag), tag.substr(tag.find(' ') + 1)});
  }

  Tally* tally;
};

void keep(const mr::PCollection<Pair>& pairs, const Options& options, Tally& tally) {
  const auto in_sessions = [&](mr::Duration gap) {
    pairs | mr::WindowInto(mr::Sessions(gap)) | mr::named("Keep", mr::GroupByKey()) |
        mr::Callback([&tally](const mr::KV<Number, mr::Iterable<Value>>& session) {
          for (const Value& value : session.value) tally.add(value);
        });
  };
  const auto in_map = [&](bool is_random) {
    pairs.apply("Keep", mr::ParDo(KeepInMap{&tally, is_random, options.keys}));
  };
  const std::map<std::string, std::function<void()>> shapes{
      {"bag", [&] { pairs.apply("Keep", mr::ParDo(KeepInBag{&tally})); }},
      {"map", [&] { in_map(false); }},
      {"random_map", [&] { in_map(true); }},
      {"list", [&] { pairs.apply("Keep", mr::ParDo(KeepInList{&tally})); }},
      {"session", [&] { in_sessions(1h); }},
      {"sessions", [&] { in_sessions(1ms); }},
      {"windows", [&] { (pairs | mr::WindowInto(mr::FixedWindows(1ms))).apply("Keep", mr::ParDo(KeepInBag{&tally})); }},
      {"timers", [&] { pairs.apply("Keep", mr::ParDo(KeepInTimers{&tally})); }}};
  require(shapes.contains(options.shape), "--shape is one of those that --help lists");
  shapes.at(options.shape)();
}

/// Runs a job on the numbers from `first` up to `end`. Unless it `is_last`, it stops with its state in a checkpoint.
void run_job(const mr::PipelineOptions& all_options, Number first, Number end, bool is_last, Tally& tally) {
  constexpr Number kChunk = 256;
  const auto& options = all_options.as<Options>();
  const auto make_pairs = [&options](const mr::KV<Number, Number>& chunk, mr::Output<Pair>& out) {
    for (Number number = chunk.key; number < chunk.value; ++number)
      out.emit_at(time_of(number), {number % options.keys, make_value(number, options.value_bytes)});
  };
  mr::Pipeline p(all_options);
  const mr::Channel<mr::KV<Number, Number>> chunks(4);
  keep(p.apply("Chunks", chunks.read()).apply("Pairs", mr::ParDo(make_pairs)), options, tally);
  const mr::PipelineResult job = p.run();
  while (first < end && chunks.push({first, std::min(first + kChunk, end)}, time_of(first))) first += kChunk;
  if (is_last) {
    chunks.close();
  } else {
    job.stop();
  }
  job.wait_until_finish();
}

std::map<std::filesystem::path, std::uintmax_t> file_sizes(const std::string& folder) {
  std::map<std::filesystem::path, std::uintmax_t> sizes;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (file.is_regular_file()) sizes[file.path()] = file.file_size();
  }
  return sizes;
}

void run(const mr::PipelineOptions& all_options) {
  constexpr Number kSmallChange = 10;
  const auto& options = all_options.as<Options>();
  require(options.keys > 0 && options.value_bytes > 0, "--keys and --value_bytes are positive");
  const Number count = (static_cast<Number>(options.size.bytes) / options.value_bytes) + kSmallChange;
  Tally tally{.value_bytes = options.value_bytes};
  const auto started = std::chrono::steady_clock::now();
  std::string checkpoint_figures;
  if (all_options.checkpoint_dir.empty()) {
    run_job(all_options, 0, count, true, tally);
  } else {
    run_job(all_options, 0, count - kSmallChange, false, tally);
    const auto before = file_sizes(all_options.checkpoint_dir);
    run_job(all_options, count - kSmallChange, count, false, tally);
    std::uintmax_t written = 0;
    for (const auto& [path, size] : file_sizes(all_options.checkpoint_dir)) written += before.contains(path) ? 0 : size;
    checkpoint_figures = fmt::format(" small_change_bytes={}", written);
    run_job(all_options, count, count, true, tally);
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - started;

  std::uint64_t digest = 0;
  for (Number number = 0; number < count; ++number) digest += scramble(number);
  require(tally.count == count && tally.digest == digest, "every value came back once");
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6);
  };
  fmt::print("state_bytes={} seconds={:.2f} cpu_seconds={:.2f} resident_bytes={}{}\n", options.size.bytes, took.count(),
             seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss * 1024, checkpoint_figures);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(mr::PipelineOptions::from_args<Options>(argc, argv));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
