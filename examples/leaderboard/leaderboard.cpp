// Team scores in a made-up game, as they stand during each window, at its end, and after scores that come late.
#include <millrace/millrace.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  std::int64_t events = 600;
  mr::Duration window = 2s;

  void declare(mr::Flags& flags) {
    flags.add("events", events, "How many scores to make up, at 100 a second");
    flags.add("window", window, "Size of each window");
  }
};

using TeamScore = mr::KV<std::string, std::int64_t>;

/// One phone in twenty-five was offline, and reports its score a whole window late.
struct Play {
  void process(std::int64_t number, mr::Timestamp now, mr::Output<TeamScore>& out) const {
    constexpr std::array kTeams{"amber", "blue", "crimson"};
    const TeamScore score{kTeams.at(static_cast<std::size_t>(number) % kTeams.size()), 1 + (number % 7)};
    out.emit_at(number % 25 == 24 ? now - delay : now, score);
  }

  mr::Duration delay;
};

void print(const TeamScore& total, mr::Timestamp, const mr::Window& window, const mr::Pane& pane) {
  constexpr std::array kTimings{"early", "on time", "late"};
  fmt::print("{} {:7} {:7} {}\n", mr::format_time(window.start), kTimings.at(static_cast<std::size_t>(pane.timing)),
             total.key, total.value);
  std::fflush(stdout);
}

void build(mr::Pipeline& p, const Options& options) {
  const auto panes = mr::AfterWatermark()
                         .with_early_firings(mr::AfterProcessingTime(options.window / 4))
                         .with_late_firings(mr::AfterCount(1));
  p.apply("Ticks", mr::GenerateSequence::from(0).to(options.events).with_rate(100, 1s))
      .apply("Play", mr::ParDo(Play{options.window}).with_allowed_skew(options.window))
      .apply("Window", mr::WindowInto(mr::FixedWindows(options.window))
                           .triggering(panes)
                           .with_allowed_lateness(2 * options.window)
                           .accumulating())
      .apply("Totals", mr::Sum::per_key())
      .apply("Print", mr::Callback(print));
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
