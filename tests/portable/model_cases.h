#pragma once

#include <millrace/millrace.h>
#include <millrace/testing.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

// Beam's model as pipelines that check themselves, to run on every runner.
namespace millrace::test {

using Number = std::int64_t;
using Pair = KV<std::string, Number>;

struct ModelCase {
  enum class Kind : std::uint8_t {
    kBounded,
    kUnbounded,
    kScripted,  ///< It has a TestStream, so it is a job of its own.
  };

  std::string name;
  std::string feature;  ///< Its row in the table of what runs where.
  Kind kind;
  void (*build)(const PBegin&);

  /// For each runner that cannot run it, words that its refusal must have. "cluster" stands for them all.
  std::map<std::string, std::string> limits{};

  /// Throws if the finished job is not as it should be.
  void (*check)(const PipelineResult&) = nullptr;
};

std::vector<ModelCase> bounded_cases();
std::vector<ModelCase> unbounded_cases();

// These are in time_cases.cpp.
void bounded_by_time(const PBegin& p);
void stream_by_time(const PBegin& p);
void async_calls(const PBegin& p);

inline Timestamp at(Number milliseconds) { return Timestamp(Duration(milliseconds)); }
inline Number millis(Timestamp time) { return time.time_since_epoch().count(); }

/// Each pair has its value as its time.
inline PCollection<Pair> timed(const PBegin& p, std::vector<Pair> pairs) {
  return p | Create(std::move(pairs)) | WithTimestamps([](const Pair& pair) { return at(pair.value); });
}

inline std::string describe(const Pair& pair, Timestamp time, const Window& window) {
  return fmt::format("{}={} in [{},{}) at {}", pair.key, pair.value, millis(window.start), millis(window.end),
                     millis(time));
}

inline void expect_lines(const PCollection<std::string>& lines, std::vector<std::string> expected,
                         SourceLine line = SourceLine::current()) {
  PAssert::that(lines, line).contains_in_any_order(std::move(expected));
}

/// Prints what it is called for, so that the order of its timers shows.
struct Alarms {
  struct State {
    ValueState<std::string> log{"log"};
    EventTimerFamily alarms{"alarms"};
    EventTimer cancelled{"cancelled"};
    EventTimer echo{"echo"};
  };

  static void process(const Pair& pair, State& state) {
    state.alarms.set(std::to_string(pair.value), at(pair.value + 10));
    state.cancelled.set(at(pair.value + 11));
  }

  static void on_timer(const std::string&, FiredTimer timer, Timestamp time, State& state) {
    state.log.edit() += fmt::format(" {}{}@{}", timer.name, timer.tag, millis(time));
    state.cancelled.clear();
    if (timer.is(state.alarms)) state.echo.set(time + Duration(5));
  }

  static void on_window_expiration(const std::string& key, State& state, Output<std::string>& out) {
    out.emit(key + state.log.edit());
  }
};

}  // namespace millrace::test
