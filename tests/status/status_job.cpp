// Jobs that go at a known pace, or stand still for a known reason.
#include <millrace/millrace.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <thread>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  std::string trial;
  std::string name = "Orders";
  std::string input;
  std::string token;
  std::string database;
  std::int64_t count = 1'000'000;

  void declare(mr::Flags& flags) {
    flags.add("trial", trial, "batch, lines, spill, stream, blocked or silent").required();
    flags.add("name", name, "Of a composite, and of a metric");
    flags.add("input", input, "For lines");
    flags.add("token", token, "Not used").secret();
    flags.add("database", database, "Not used");
    flags.add("count", count, "Of numbers");
  }
};

using Numbers = mr::PCollection<std::int64_t>;

void await_file(const char* name) {
  while (!std::filesystem::exists(name)) std::this_thread::sleep_for(10ms);
}

/// Takes at least 10 ms for every thousand elements, until there is a file named "hurry".
template <class Element>
struct Dawdle {
  void process(const Element&, mr::Output<std::int64_t>& out) {
    if (++seen % 1000 == 0 && !std::filesystem::exists("hurry")) std::this_thread::sleep_for(10ms);
    out.emit(seen % 3);
  }

  std::int64_t seen = 0;
};

struct Totals {
  auto expand(const Numbers& numbers) const {
    return numbers | mr::named("Window", mr::WindowInto(mr::FixedWindows(1s))) | mr::Count::per_element();
  }
};

/// Ten of the first numbers fail, and ten that come a second later are late.
struct Orders {
  auto expand(const Numbers& numbers) const {
    const auto parse = [counter = mr::Counter("shop", name)](std::int64_t number) {
      if (number < 100 && number % 10 == 0) throw std::invalid_argument("a round number");
      if (number < 100) counter.inc();
      mr::Distribution("shop", "sizes").update(number % 5);
      return number;
    };
    const auto [parsed, failures] = numbers | mr::named("Parse", mr::Map(parse).with_failures());
    const auto stamp = [](std::int64_t number, mr::Timestamp time, mr::Output<std::int64_t>& out) {
      out.emit_at(number >= 1000 && number < 1010 ? time - 1h : time, number % 3);
    };
    return parsed | mr::named("Stamp", mr::ParDo(stamp).with_allowed_skew(1h)) | Totals{};
  }

  std::string name;
};

/// Two shards, of which one never moves on.
struct SilentShard {
  static std::int64_t initial_restriction(const mr::Bytes&) { return 0; }

  static mr::Continuation process(const mr::Bytes&, mr::CursorTracker<std::int64_t>&, mr::ManualWatermark& watermark,
                                  mr::Output<std::int64_t>& out) {
    watermark.advance_to(std::chrono::sys_days(2020y / 1 / 1));
    mr::report_parts(0, {{.name = "north", .time_behind = 90s, .holds_watermark_at = watermark.current()},
                         {.name = "south", .time_behind = 250ms}});
    out.emit(1);
    return mr::Continuation::resume_after(20ms);
  }
};

void build(mr::Pipeline& p, const Options& options) {
  const auto stream = [&p] { return p | mr::named("Numbers", mr::GenerateSequence::from(0).with_rate(1000, 1s)); };
  if (options.trial == "batch") {
    p | mr::named("Numbers", mr::GenerateSequence(0, options.count)) |
        mr::named(options.name, mr::ParDo(Dawdle<std::int64_t>{})) | mr::Count::per_element();
  } else if (options.trial == "lines") {
    p | mr::TextIO::read(options.input) | mr::ParDo(Dawdle<std::string>{});
  } else if (options.trial == "spill") {
    p | mr::GenerateSequence(0, options.count) | mr::Map([](std::int64_t number) { return mr::KV{number, number}; }) |
        mr::GroupByKey();
  } else if (options.trial == "stream") {
    stream() | mr::named(options.name, Orders{options.name});
  } else if (options.trial == "blocked") {
    const auto wait = [](std::int64_t number) {
      await_file("go");
      return number;
    };
    stream() | mr::Reshuffle() | mr::named("CallService", mr::Map(wait)) | Totals{};
  } else {
    p | mr::Impulse() | mr::named("Shards", mr::ParDo(SilentShard{})) | Totals{};
  }
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
