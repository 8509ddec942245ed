// Finds each user's visits in a made-up click stream, with state and a timer. A visit ends when its user has been
// away for --gap. (Sessions windows do just that; state is the way once the rule is your own.)
#include <millrace/millrace.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  std::int64_t clicks = 300;
  mr::Duration gap = 30s;

  void declare(mr::Flags& flags) {
    flags.add("clicks", clicks, "How many clicks to make up");
    flags.add("gap", gap, "Time away that ends a visit");
  }
};

struct Visit {
  mr::Timestamp first = mr::kMaxTimestamp;
  mr::Timestamp last = mr::kMinTimestamp;
  std::int64_t clicks = 0;
};

using UserVisit = mr::KV<std::string, Visit>;

struct FindVisits {
  struct State {
    mr::BagState<mr::Timestamp> clicks{"clicks"};
    mr::ValueState<mr::Timestamp> first_click{"first_click"};
    mr::EventTimer look{"look"};
  };

  // Clicks may come out of order, so they are only kept here. A timer says when no earlier one can come.
  void process(const mr::KV<std::string, mr::Unit>&, mr::Timestamp time, State& state) const {
    state.clicks.add(time);
    if (state.first_click.read().value_or(mr::kMaxTimestamp) <= time) return;
    state.first_click.write(time);
    state.look.set(time + gap);
  }

  void on_timer(const std::string& user, const mr::FiredTimer& timer, State& state, mr::Output<UserVisit>& out) const {
    std::vector<mr::Timestamp> clicks = state.clicks.read();
    std::ranges::sort(clicks);
    Visit visit{clicks.front(), clicks.front(), 0};
    auto next = clicks.begin();
    for (; next != clicks.end() && *next - visit.last < gap; ++next, ++visit.clicks) visit.last = *next;
    if (visit.last + gap > timer.time) return state.look.set(visit.last + gap);

    out.emit({user, visit});
    state.clicks.clear();
    state.first_click.clear();
    for (; next != clicks.end(); ++next) process({}, *next, state);
  }

  mr::Duration gap;
};

/// One click a second. Users come in overlapping bursts.
mr::Timestamp time_of_click(std::int64_t number) { return mr::Timestamp(std::chrono::seconds(number)); }
mr::KV<std::string, mr::Unit> click(std::int64_t number) {
  return {fmt::format("user{}", ((number / 20) + (number % 2)) % 5), {}};
}

void print(const UserVisit& visit) {
  fmt::print("{}: {} clicks from {} to {}\n", visit.key, visit.value.clicks, mr::format_time(visit.value.first),
             mr::format_time(visit.value.last));
  std::fflush(stdout);
}

void build(mr::Pipeline& p, const Options& options) {
  p.apply("Seconds", mr::GenerateSequence::from(0).to(options.clicks).with_timestamps(time_of_click))
      .apply("Clicks", mr::Map(click))
      .apply("Visits", mr::ParDo(FindVisits{options.gap}))
      .apply("Print", mr::Callback(print));
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
