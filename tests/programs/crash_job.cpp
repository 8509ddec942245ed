// The job that kill_campaign kills. It can kill itself at an event: a file operation through the scheme "fatal", the
// passing of an element, or the encoding or decoding of some state.
#include <millrace/fs/file_system.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "../support/forwarding_file_system.h"
#include "../support/tally_job.h"

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  std::string output;
  std::int64_t numbers = 0;
  bool bounded = false;
  mr::Duration stall{};
  std::string die_in;
  int die_after = 0;

  void declare(mr::Flags& flags) {
    flags.add("output", output, "Output path prefix").required();
    flags.add("numbers", numbers, "How many to read").required();
    flags.add("bounded", bounded, "Run as a batch job");
    flags.add("stall", stall, "What the step after \"Backlog\" takes for every hundredth number");
    flags.add("die_in", die_in, "Send ourselves SIGKILL at an event whose description starts with this");
    flags.add("die_after", die_after, "But let this many such pass first");
  }
};

// These are set before the job starts.
std::string fatal_event;
std::atomic<int> events_left = 0;

void note_event(std::string_view event) {
  if (!fatal_event.empty() && event.starts_with(fatal_event) && events_left-- == 0) std::raise(SIGKILL);
}

class FatalFileSystem final : public mr::test::ForwardingFileSystem {
 public:
  FatalFileSystem() : ForwardingFileSystem("fatal", note_event) {}

  std::unique_ptr<mr::ReadableFile> open(const std::string& path) override {
    note_event("open " + path.substr(mr::folder_of(path).size()));
    return ForwardingFileSystem::open(path);
  }
};

/// A value whose coder shows when the engine saves, spills or loads state.
class Probe {
 public:
  Probe() = default;
  explicit Probe(std::int64_t number) : number_(number) {}
  std::int64_t number() const { return number_; }

 private:
  std::int64_t number_ = 0;
};

}  // namespace

template <>
struct millrace::Coder<Probe> {
  static constexpr std::string_view name = "probe";

  static void encode(const Probe& probe, Encoder& out) {
    note_event("encode");
    mr::encode(probe.number(), out);
  }

  static Probe decode(Decoder& in) {
    note_event("decode");
    return Probe(mr::decode<std::int64_t>(in));
  }
};

namespace {

struct KeepProbe {
  struct State {
    mr::ValueState<Probe> last{"last"};
  };
  static void process(const mr::KV<std::int64_t, std::int64_t>& pair, State& state) {
    state.last.write(Probe(pair.value));
  }
};

void build(mr::Pipeline& p, const Options& options) {
  fatal_event = options.die_in;
  events_left = options.die_after;
  mr::register_file_system("fatal", std::make_shared<FatalFileSystem>());
  const auto source = options.bounded
                          ? p | mr::GenerateSequence(0, options.numbers) | mr::WithTimestamps(mr::test::tally_time)
                          : p | mr::GenerateSequence::from(0).to(options.numbers).with_timestamps(mr::test::tally_time);
  const auto numbers =
      source | mr::named("Backlog", mr::Reshuffle()) | mr::Map([stall = options.stall](std::int64_t x) {
        note_event("element");
        if (x % 100 == 0) std::this_thread::sleep_for(stall);
        return x;
      });
  // A stage that awaits a side input is in every manifest. This keeps those apart from the slow step, whose queue is
  // then named only when it holds something.
  mr::test::tally(numbers | mr::named("Spread", mr::Reshuffle()), options.output);
  numbers | mr::Filter([](std::int64_t x) { return x % 16 == 0; }) |
      mr::Map([](std::int64_t x) { return mr::KV{x % 1024, x}; }) | mr::named("Probes", mr::ParDo(KeepProbe{}));
}

}  // namespace

int main(int argc, char** argv) {
  // Only a run that hangs lasts this long, and the campaign takes the alarm's signal for that.
  constexpr unsigned kPatienceSeconds = 300;
  ::alarm(kPatienceSeconds);
  return mr::run_main<Options>(argc, argv, build);
}
