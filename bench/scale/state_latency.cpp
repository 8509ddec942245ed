// Measures the latency of a stream with large state. It gives each key 1,000 bytes that do not compress, updates random
// keys as fast as the job takes them, and then at half that rate. It prints the full rate; the median and the 99th
// percentile of the latency at half of it, in milliseconds; and how many checkpoints were taken while that was timed.
// It fails if an update did not find the key's latest state.
#include <millrace/fs/file_system.h>
#include <millrace/millrace.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "../streaming/latencies.h"

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t kValueBytes = 1000;

struct Options {
  std::int64_t keys = 5'000'000;
  double seconds = 20;

  void declare(mr::Flags& flags) {
    flags.add("keys", keys, "How many; each has 1,000 bytes of state");
    flags.add("seconds", seconds, "How long to settle at half of the full rate, and then to be timed");
  }
};

std::uint64_t latest_checkpoint(const std::string& folder) {
  const std::string prefix = "manifest-";
  std::uint64_t latest = 0;
  for (const std::string& name : mr::file_system_for(folder)->list(folder + "/")) {
    if (name.starts_with(prefix))
      latest = std::max<std::uint64_t>(latest, std::stoull(name.substr(prefix.size()), nullptr, 16));
  }
  return latest;
}

/// The job settles at half load before it is timed there, and meanwhile works off the compaction that full load has
/// left.
enum class Phase : std::uint8_t { kFilling, kFullLoad, kSettling, kTimed, kDone };

/// What the source, the stateful step and `main` share. The job has one source, which alone writes the plain fields.
struct Experiment {
  Options options;
  Phase phase = Phase::kFilling;
  std::int64_t phase_start = 0;
  std::int64_t events_before_phase = 0;
  double full_rate = 0;
  std::string checkpoint_dir;
  std::uint64_t checkpoint_before_phase = 0;
  std::uint64_t checkpoints_in_last_phase = 0;

  std::atomic<std::int64_t> processed = 0;
  std::atomic<std::uint64_t> counters_read = 0;
  Latencies latencies;

  std::int64_t key_of(std::int64_t event) const {
    return event < options.keys ? event : static_cast<std::int64_t>(mr::detail::hash_value(event) >> 1U) % options.keys;
  }

  bool is_at_half_load() const { return phase == Phase::kSettling || phase == Phase::kTimed; }
  double seconds_in_phase(std::int64_t time) const { return static_cast<double>(time - phase_start) / 1e9; }

  /// Returns when the event should be emitted, so that a source that falls behind counts as latency.
  std::int64_t due_time(std::int64_t event, std::int64_t now) const {
    if (!is_at_half_load()) return now;
    return phase_start + static_cast<std::int64_t>(static_cast<double>(event - events_before_phase) * 2e9 / full_rate);
  }

  /// Full load lasts for as many updates as there are keys. A shorter burst would leave its compaction for later, and
  /// give a rate that the job cannot keep.
  bool is_past_phase(std::int64_t event, std::int64_t due) const {
    if (is_at_half_load()) return seconds_in_phase(due) >= options.seconds;
    return event - events_before_phase == options.keys;
  }

  void start_next_phase(std::int64_t event, std::int64_t now) {
    if (phase == Phase::kFullLoad) full_rate = static_cast<double>(event - events_before_phase) / seconds_in_phase(now);
    phase = static_cast<Phase>(static_cast<int>(phase) + 1);
    phase_start = now;
    const std::uint64_t latest = latest_checkpoint(checkpoint_dir);
    checkpoints_in_last_phase = latest - std::exchange(checkpoint_before_phase, latest);
    events_before_phase = event;
  }

  /// An update reads how many have come before it for its key.
  std::uint64_t expected_counters() const {
    std::vector<std::uint32_t> updates(static_cast<std::size_t>(options.keys));
    std::uint64_t total = 0;
    for (std::int64_t event = options.keys; event < events_before_phase; ++event)
      total += updates[static_cast<std::size_t>(key_of(event))]++;
    return total;
  }
};

struct Event {
  std::int64_t due;
  bool is_timed;
};
using KeyedEvent = mr::KV<std::int64_t, Event>;

struct Source {
  static mr::OffsetRange initial_restriction(const mr::Bytes&) { return {0, INT64_MAX}; }

  // Taking a watermark is what makes the job a stream.
  mr::Continuation process(const mr::Bytes&, mr::OffsetTracker& tracker, mr::ManualWatermark& watermark,
                           mr::Output<KeyedEvent>& out) const {
    const std::int64_t now = nanoseconds_now();
    watermark.advance_to(std::chrono::floor<mr::Duration>(std::chrono::system_clock::now()));
    for (std::int64_t event = tracker.restriction().begin;; ++event) {
      const std::int64_t due = experiment->due_time(event, now);
      if (due > now) return mr::Continuation::resume_after(1ms);
      if (experiment->is_past_phase(event, due)) {
        // Each phase starts with empty queues.
        if (experiment->processed < event) return mr::Continuation::resume_after(1ms);
        experiment->start_next_phase(event, now);
        if (experiment->phase != Phase::kDone) return mr::Continuation::resume_after(0ms);
        // A claim past the end is how a restriction is finished.
        event = INT64_MAX;
      }
      if (!tracker.try_claim(event)) return mr::Continuation::done();
      out.emit({experiment->key_of(event), {due, experiment->phase == Phase::kTimed}});
    }
  }

  Experiment* experiment;
};

/// A key's value is a counter, and then noise.
struct Update {
  struct State {
    mr::ValueState<std::string> value{"value"};
  };

  void process(const KeyedEvent& event, State& state) const {
    std::string& value = state.value.edit();
    if (value.empty()) {
      value.resize(kValueBytes);
      for (std::size_t at = 8; at < kValueBytes; at += 8) {
        const std::uint64_t noise =
            mr::detail::hash_integer((static_cast<std::uint64_t>(event.key) * kValueBytes) + at);
        std::memcpy(&value[at], &noise, 8);
      }
    } else {
      std::uint64_t counter = 0;
      std::memcpy(&counter, value.data(), 8);
      experiment->counters_read += counter++;
      std::memcpy(value.data(), &counter, 8);
    }
    if (event.value.is_timed) experiment->latencies.note(event.value.due);
    ++experiment->processed;
  }

  Experiment* experiment;
};

}  // namespace

int main(int argc, char** argv) {
  Experiment experiment;
  const int status = mr::run_main<Options>(argc, argv, [&](mr::Pipeline& p, const Options& options) {
    experiment.options = options;
    experiment.checkpoint_dir = p.options().checkpoint_dir;
    p | mr::Impulse() | mr::named("Source", mr::ParDo(Source{&experiment})) |
        mr::named("Update", mr::ParDo(Update{&experiment}));
  });
  if (status != 0) return status;
  if (experiment.phase != Phase::kDone || experiment.counters_read != experiment.expected_counters()) {
    std::fputs("the updates did not all find their keys' latest state\n", stderr);
    return 1;
  }
  std::printf("%.0f %.2f %.2f %lu\n", experiment.full_rate, experiment.latencies.milliseconds_at(0.5),
              experiment.latencies.milliseconds_at(0.99), experiment.checkpoints_in_last_phase);
  return 0;
}
