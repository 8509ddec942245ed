// Runs the transforms that go by time over watched files, whose lines are "MILLISECONDS,ID,KEY,KIND". Each output's
// lines are the ids that it has put together, with -1 for one that is missing.
#include <millrace/millrace.h>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Event {
  std::int64_t id = 0;
  std::int64_t kind = 0;
};

using KeyedEvent = mr::KV<std::int64_t, Event>;

std::int64_t field_of(std::string_view line, int index) {
  for (; index > 0; --index) line.remove_prefix(line.find(',') + 1);
  return std::stoll(std::string(line.substr(0, line.find(','))));
}

std::int64_t id_of(const Event& event) { return event.id; }
std::int64_t id_of(const std::optional<Event>& event) { return event ? event->id : -1; }

void write(const std::string& name, const mr::PCollection<std::string>& lines) {
  lines | mr::WindowInto().triggering(mr::Repeatedly(mr::AfterProcessingTime(20ms))).discarding() |
      mr::named("Write " + name, mr::TextIO::write("out/" + name + "/x"));
}

template <class Joined>
void write_pairs(const std::string& name, const mr::PCollection<Joined>& pairs) {
  write(name, pairs | mr::Map([](const Joined& pair) {
                return fmt::format("{},{}", id_of(pair.value.first), id_of(pair.value.second));
              }));
}

struct WithPrevious {
  struct State {
    mr::Expiring<mr::ValueState<std::int64_t>> previous{"previous", 3s, mr::TimeDomain::kEventTime};
  };

  static void process(const KeyedEvent& event, State& state, mr::Output<std::string>& out) {
    out.emit(fmt::format("{},{}", event.value.id, state.previous.read().value_or(-1)));
    state.previous.write(event.value.id);
  }
};

void build(mr::Pipeline& p) {
  const auto time_of = [](std::string_view line) { return mr::Timestamp(mr::Duration(field_of(line, 0))); };
  const auto [on_time, late] =
      p |
      mr::TextIO::read("in/*").watch_for_new_files({.interval = 10ms, .time_of = time_of, .max_out_of_order = 20s}) |
      mr::Map([](const std::string& line) {
        return KeyedEvent{field_of(line, 2), {field_of(line, 1), field_of(line, 3)}};
      }) |
      mr::SplitLate().by_timestamp();
  write("late", late | mr::Map([](const KeyedEvent& event) { return std::to_string(event.value.id); }));

  const auto events = on_time | mr::AsyncMap([](const KeyedEvent& event) { return event; }).with_limit(8);
  const auto is_left = [](const Event& event) { return event.kind == 0; };
  const auto is_right = [](const Event& event) { return event.kind == 1; };
  const std::tuple sides(events | mr::Filter([=](const KeyedEvent& event) { return is_left(event.value); }),
                         events | mr::Filter([=](const KeyedEvent& event) { return is_right(event.value); }));
  write_pairs("interval", sides | mr::IntervalJoin::full_outer(-1s, 2s));
  write_pairs("as_of", sides | mr::AsOfJoin::left_outer());
  write("previous", events | mr::ParDo(WithPrevious{}).in_time_order());
  write("pattern", events | mr::FindMatches(mr::Pattern<Event>::begin(is_left).next(is_right).within(1s)) |
                       mr::Map([](const mr::KV<std::int64_t, mr::Match<Event>>& match) {
                         return fmt::format("{},{}", match.value.first().id, match.value.last().id);
                       }));
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main(argc, argv, build); }
