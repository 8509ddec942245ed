// The job that the operator campaign runs. Its flags stand for the edits that a developer makes between deploys.
//
// An input line is "MILLISECONDS,ID,KEY,AMOUNT". Each goes to out/failed or out/late, or else to all of out/archive,
// out/grouped, out/counts, out/buffered, either out/timed or out/behind and, if the step is there, out/audit. The job
// prints the id of each line that it reads, which the campaign uses only to time its actions. SIGTERM stops it, and
// SIGUSR1 drains it.
#include <millrace/formats.h>
#include <millrace/millrace.h>

#include <csignal>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <thread>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  std::string source;
  std::string input;
  std::string trigger;
  std::string format;
  std::string layout;
  std::vector<std::string> names;
  mr::Duration window{};
  mr::Duration lateness{};
  bool audit = false;
  bool is_strict = false;
  bool stable_input = false;

  void declare(mr::Flags& flags) {
    flags.add("source", source, "event_time or clock_time to watch files, or batch").required();
    flags.add("input", input, "A pattern").required();
    flags.add("trigger", trigger, "default, count or delay").required();
    flags.add("format", format, "Of the archive: csv, json, parquet or partitions").required();
    flags.add("layout", layout, "Of the struct that the steps keep").required();
    flags.add("name", names, "STEP_N gives STEP that name");
    flags.add("window", window, "The windows' size, or 0 for the global window");
    flags.add("lateness", lateness, "Allowed lateness");
    flags.add("audit", audit, "Add a branch that keeps state");
    flags.add("strict", is_strict, "Fail at a bad line");
    flags.add("stable_input", stable_input, "The slow step waits for checkpoints");
  }

  std::string name_of(const std::string& step) const {
    for (const std::string& name : names) {
      if (name.starts_with(step + "_")) return name;
    }
    return step;
  }
};

// The layouts of one struct, as it might be edited over time.

struct Original {
  std::int64_t id = 0;
  std::int64_t amount = 0;
  std::string note;
};

struct Reordered {
  std::int64_t amount = 0;
  std::int64_t id = 0;
  std::string note;
};

struct Extended {
  std::int64_t retries = 0;
  std::int64_t id = 0;
  std::string note;
  std::int64_t amount = 0;
};

struct Shortened {
  std::int64_t id = 0;
  std::int64_t amount = 0;
};

struct Renamed {
  std::int64_t id = 0;
  std::int64_t cents = 0;
  std::string note;
};

template <class Event>
auto& amount_of(Event& event) {
  if constexpr (requires { event.cents; }) return event.cents;
  else return event.amount;
}

std::string field_of(std::string_view line, std::size_t index) {
  for (; index > 0; --index) {
    const std::size_t comma = line.find(',');
    if (comma == std::string_view::npos) throw std::invalid_argument("the line has too few fields");
    line.remove_prefix(comma + 1);
  }
  return std::string(line.substr(0, line.find(',')));
}

mr::Timestamp time_of(std::string_view line) { return mr::Timestamp(mr::Duration(std::stoll(field_of(line, 0)))); }

std::string check_line(const std::string& line) {
  fmt::print("{}\n", field_of(line, 1));
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot print");
  const std::string amount = field_of(line, 3);
  if (amount.empty() || amount.find_first_not_of("0123456789") != std::string::npos)
    throw std::invalid_argument(fmt::format("line {} has a bad amount", field_of(line, 1)));
  return line;
}

template <class Event>
mr::KV<std::string, Event> parse(const std::string& line) {
  Event event;
  event.id = std::stoll(field_of(line, 1));
  amount_of(event) = std::stoll(field_of(line, 3));
  if constexpr (requires { event.note; }) event.note = fmt::format("n{}", event.id);
  return {field_of(line, 2), event};
}

std::string describe_window(const mr::Window& window) {
  return fmt::format("{},{}", window.start.time_since_epoch().count(), window.end.time_since_epoch().count());
}

/// "START,END,KEY,ID,AMOUNT,NOTE".
template <class Event>
std::string describe(const mr::Window& window, const std::string& key, const Event& event) {
  std::string note;
  if constexpr (requires { event.note; }) note = event.note;
  return fmt::format("{},{},{},{},{}", describe_window(window), key, event.id, amount_of(event), note);
}

/// Holds events until there are five, a moment has passed, or their window expires.
template <class Event>
struct Buffer {
  struct State {
    mr::BagState<Event> events{"events"};
    mr::ProcessingTimer overdue{"overdue"};
  };

  static void process(const mr::KV<std::string, Event>& pair, const mr::Window& window, State& state,
                      mr::Output<std::string>& out) {
    if (state.events.empty()) state.overdue.set_after(100ms);
    state.events.add(pair.value);
    if (state.events.size() == 5) on_timer(pair.key, window, state, out);
  }

  static void on_timer(const std::string& key, const mr::Window& window, State& state, mr::Output<std::string>& out) {
    state.overdue.clear();
    for (const Event& event : state.events.take()) out.emit(describe(window, key, event));
  }
};

class Job {
 public:
  Job(mr::Pipeline& pipeline, Options options) : pipeline_(pipeline), options_(std::move(options)) {}

  void build() const {
    const auto [on_time, late] = into_windows(set_bad_lines_aside(read())) | mr::SplitLate();
    write_soon("Late", "out/late/x", late);
    count(on_time);
    pass_through_time(on_time);
    if (options_.audit) audit(on_time);

    const std::map<std::string, void (Job::*)(const Lines&) const> layouts{{"original", &Job::keep_events<Original>},
                                                                           {"reordered", &Job::keep_events<Reordered>},
                                                                           {"extended", &Job::keep_events<Extended>},
                                                                           {"shortened", &Job::keep_events<Shortened>},
                                                                           {"renamed", &Job::keep_events<Renamed>}};
    (this->*layouts.at(options_.layout))(on_time);
  }

 private:
  using Lines = mr::PCollection<std::string>;

  template <class Transform>
  auto named(const std::string& step, Transform transform) const {
    return mr::named(options_.name_of(step), std::move(transform));
  }

  Lines read() const {
    const auto files = mr::TextIO::read(options_.input);
    if (options_.source == "batch")
      return pipeline_ | named("Read", files.with_split_size({400})) | mr::WithTimestamps(time_of);
    if (options_.source == "clock_time")
      return pipeline_ | named("Read", files.watch_for_new_files({.interval = 10ms}));
    return pipeline_ |
           named("Read", files.watch_for_new_files({.interval = 10ms, .time_of = time_of, .max_out_of_order = 2s}));
  }

  Lines set_bad_lines_aside(const Lines& lines) const {
    if (options_.is_strict) return lines | mr::Map(check_line);
    const auto [good, bad] = lines | mr::Map(check_line).with_failures();
    write_soon("Failed", "out/failed/x", bad | mr::Map(&mr::Failure<std::string>::element));
    return good;
  }

  Lines into_windows(const Lines& lines) const {
    if (options_.window == mr::Duration(0)) return lines;
    const auto windows =
        mr::WindowInto(mr::FixedWindows(options_.window)).with_allowed_lateness(options_.lateness).discarding();
    if (options_.trigger == "default") return lines | windows;
    mr::Trigger early = mr::AfterProcessingTime(30ms);
    if (options_.trigger == "count") early = mr::AfterCount(4);
    return lines |
           windows.triggering(mr::AfterWatermark().with_early_firings(early).with_late_firings(mr::AfterCount(1)));
  }

  /// For lines in the global window, which in a stream never ends.
  void write_soon(const std::string& step, const std::string& prefix, Lines lines) const {
    if (lines.is_unbounded())
      lines = lines | mr::WindowInto().triggering(mr::Repeatedly(mr::AfterProcessingTime(20ms))).discarding();
    lines | named(step, mr::TextIO::write(prefix));
  }

  void count(const Lines& lines) const {
    lines | mr::Map([](const std::string& line) { return field_of(line, 2); }) |
        named("Count", mr::Count::per_element()) |
        mr::Map([](const mr::KV<std::string, std::int64_t>& count, const mr::Window& window) {
          return fmt::format("{},{},{}", describe_window(window), count.key, count.value);
        }) |
        named("WriteCounts", mr::TextIO::write("out/counts/x"));
  }

  /// Each line has a key of its own, and so is its own partner and its own match. It must come out once.
  void pass_through_time(const Lines& lines) const {
    const auto [in_order, behind] = lines |
                                    mr::WindowInto(mr::GlobalWindows()).triggering(mr::DefaultTrigger()).discarding() |
                                    mr::SplitLate().by_timestamp();
    write_soon("Behind", "out/behind/x", behind);
    const auto with_itself = [](const auto& pairs, const auto& join) {
      return std::tuple(pairs, pairs) | join |
             mr::MapValues([](const std::pair<std::string, std::string>& both) { return both.second; });
    };
    const auto keyed = in_order | mr::AsyncMap([](const std::string& line) { return mr::KV{field_of(line, 1), line}; });
    const auto joined = with_itself(with_itself(keyed, mr::AsOfJoin::inner(1s)), mr::IntervalJoin::inner(0s, 1s));
    const auto any = [](const std::string&) { return true; };
    write_soon(
        "Timed", "out/timed/x",
        joined | mr::FindMatches(mr::Pattern<std::string>::begin(any).not_followed_by(any).within(50ms)) |
            mr::Map([](const mr::KV<std::string, mr::Match<std::string>>& match) { return match.value.first(); }));
  }

  static void audit(const Lines& lines) {
    lines | mr::named("Audit", mr::Distinct()) | mr::named("WriteAudit", mr::TextIO::write("out/audit/x"));
  }

  Lines pass_slowly(const Lines& lines) const {
    const auto slow = mr::Map([](const std::string& line) {
      std::this_thread::sleep_for(500us);
      return line;
    });
    if (options_.stable_input) return lines | named("Slow", slow.with_stable_input());
    return lines | named("Spread", mr::Reshuffle()) | named("Slow", slow);
  }

  template <class Event>
  void archive(const mr::PCollection<Event>& events) const {
    const std::string prefix = "out/archive/x";
    if (options_.format == "csv") {
      events | named("Archive", mr::CsvIO::write(prefix));
    } else if (options_.format == "json") {
      events | named("Archive", mr::JsonIO::write(prefix));
    } else if (options_.format == "parquet") {
      events | named("Archive", mr::ParquetIO::write(prefix));
    } else {
      const auto parity = [](const Event& event) { return event.id % 2; };
      events | named("Archive", mr::ParquetIO::write(prefix).partitioned_by("parity", parity));
    }
  }

  template <class Event>
  void keep_events(const Lines& lines) const {
    const auto events = lines | mr::Map(parse<Event>);
    archive(events | mr::Values());
    events | named("Buffer", mr::ParDo(Buffer<Event>{})) | named("WriteBuffered", mr::TextIO::write("out/buffered/x"));
    const auto ungroup = [](const mr::KV<std::string, mr::Iterable<Event>>& group, const mr::Window& window,
                            mr::Output<std::string>& out) {
      for (const Event& event : group.value) out.emit(describe(window, group.key, event));
    };
    pass_slowly(events | named("Group", mr::GroupByKey()) | mr::ParDo(ungroup)) |
        named("WriteGrouped", mr::TextIO::write("out/grouped/x"));
  }

  mr::Pipeline& pipeline_;
  Options options_;
};

/// Passes the operator's signals on to the job, and returns how that ended.
mr::JobState run(mr::Pipeline& pipeline) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const mr::PipelineResult result = pipeline.run();
  while (result.wait_until_finish(4ms) == mr::JobState::kRunning) {
    const timespec no_wait{};
    const int number = sigtimedwait(&signals, nullptr, &no_wait);
    if (number == SIGTERM) result.stop();
    if (number == SIGUSR1) result.drain();
  }
  return result.state();
}

}  // namespace

int main(int argc, char** argv) {
  // These statuses tell the campaign how the job ended.
  constexpr int kStopped = 10;
  constexpr int kDrained = 11;
  try {
    mr::Pipeline pipeline(mr::PipelineOptions::from_args<Options>(argc, argv));
    Job(pipeline, pipeline.options().as<Options>()).build();
    const mr::JobState state = run(pipeline);
    if (state == mr::JobState::kStopped) return kStopped;
    if (state == mr::JobState::kDrained) return kDrained;
    if (state == mr::JobState::kDone) return 0;
    throw std::runtime_error("the job was cancelled");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
