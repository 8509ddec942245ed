// Serves transforms that between them use every kind of element, setting and step that crosses to another SDK.
#include <millrace/expansion.h>
#include <millrace/millrace.h>

#include <map>

namespace mr = millrace;
using namespace std::chrono;
using NoSettings = mr::ExpansionService::NoSettings;

namespace {

struct Place {
  std::string city;
  std::optional<double> height;
};

struct Everything {
  bool flag;
  std::int32_t small;
  std::int64_t large;
  double ratio;
  std::string text;
  mr::Bytes blob;
  sys_time<microseconds> time;
  mr::Decimal price;
  std::optional<std::string> note;
  Place place;
  std::vector<std::optional<std::int64_t>> numbers;
  std::map<std::string, Place> places;
};

/// Changes every field, so that bytes which were only passed on would not do.
Everything changed(Everything row) {
  row.flag = !row.flag;
  row.small -= 1;
  row.large -= 1;
  row.ratio *= 2;
  row.text += "é";
  row.blob.edit() += '\xFF';
  row.time -= microseconds(1);
  row.price *= -2;
  row.note = row.note ? std::nullopt : std::optional("was null");
  row.places["home"] = row.place;
  row.place.height = std::nullopt;
  row.numbers.emplace_back();
  return row;
}

struct Score {
  std::string player;
  std::int64_t points;
};

const mr::Counter kScores("trial", "scores");

/// Adds up a player's points in state, and emits them from a timer as the window ends.
struct AddUp {
  struct State {
    mr::ValueState<std::int64_t> total{"total"};
    mr::EventTimer end{"end"};
  };

  static void process(const mr::KV<std::string, std::int64_t>& score, const mr::Window& window, State& state) {
    kScores.inc();
    state.total.edit() += score.value;
    state.end.set(window.max_timestamp());
  }

  static void on_timer(const std::string& player, State& state, mr::Output<Score>& out) {
    out.emit(Score{player, state.total.edit()});
  }
};

auto by_player(const mr::PCollection<Score>& scores) {
  return scores | mr::Map([](const Score& score) { return mr::KV{score.player, score.points}; });
}

struct CountSettings {
  std::int64_t first = 1;
  std::int64_t to = 4;
  std::map<std::string, std::string> properties{};
};

struct SumSettings {
  std::optional<std::int64_t> window_seconds{};
};

struct WriteSettings {
  std::string prefix;
};

}  // namespace

int main(int argc, char** argv) {
  mr::ExpansionService service;
  service.add<Everything>("change", "Changes every field",
                          [](const auto& rows, NoSettings) { return rows | mr::Map(changed); });
  service.add<Score>("add_up", "",
                     [](const auto& scores, NoSettings) { return by_player(scores) | mr::ParDo(AddUp{}); });
  service.add<Score, SumSettings>("sum", "", [](mr::PCollection<Score> scores, const SumSettings& settings) {
    if (settings.window_seconds) scores = scores | mr::WindowInto(mr::FixedWindows(seconds(*settings.window_seconds)));
    return by_player(scores) | mr::Sum::per_key();
  });
  service.add<mr::PBegin, CountSettings>("count", "", [](const mr::PBegin& pipeline, const CountSettings& settings) {
    std::vector<std::int64_t> numbers;
    for (std::int64_t number = settings.first; number < settings.to; ++number) numbers.push_back(number);
    const auto all = pipeline | mr::Create(numbers);
    const auto odd = all | mr::Filter([](std::int64_t number) { return number % 2 != 0; });
    const auto even = all | mr::Filter([](std::int64_t number) { return number % 2 == 0; });
    return mr::PCollectionList(odd, even) | mr::Flatten();
  });
  service.add<std::string, WriteSettings>("write", "", [](const auto& lines, const WriteSettings& settings) {
    lines | mr::TextIO::write(settings.prefix);
  });
  service.add<Score>("call_java", "",
                     [](const auto& scores, NoSettings) { scores | mr::JavaTransform("jars/*", "any", NoSettings{}); });
  return service.run_main(argc, argv);
}
