// Pipelines whose state is in stateful steps.
#include <vector>

#include "fixture_job.h"

namespace fixtures {
namespace {

struct SumOfIds {
  static std::int64_t create_accumulator() { return 0; }
  static void add_input(std::int64_t& sum, std::int64_t id) { sum += id; }
  static void merge(std::int64_t& sum, std::int64_t other) { sum += other; }
  static std::int64_t extract_output(std::int64_t sum) { return sum; }
};

/// Puts each item in every kind of cell, and sets every kind of timer.
struct UseEveryCell {
  struct State {
    mr::ValueState<Item> first{"first"};
    mr::BagState<Item> bag{"bag"};
    mr::CombiningState<SumOfIds> sum{"sum"};
    mr::MapState<std::int64_t, std::string> runs{"runs"};
    mr::SetState<std::int64_t> ids{"ids"};
    mr::EventTimer event{"event"};
    mr::ProcessingTimer processing{"processing"};
    mr::EventTimerFamily events{"events"};
    mr::ProcessingTimerFamily processings{"processings"};
  };

  static void process(const mr::KV<std::string, Item>& pair, mr::Timestamp time, State& state) {
    const Item& item = pair.value;
    if (!state.first.has_value()) {
      state.first.write(item);
      state.event.set(time + 10min);
      state.processing.set_after(20min);
    }
    state.bag.add(item);
    state.sum.add(item.id);
    state.runs.put(item.id, item.run);
    state.ids.insert(item.id);
    state.events.set(to_text(item), time + 5min);
    state.processings.set_after(to_text(item), 20min);
  }

  static void on_timer(const std::string& key, mr::FiredTimer timer, mr::Timestamp time, mr::Output<std::string>& out) {
    out.emit(fmt::format("{} {}/{} {}", key, timer.name, timer.tag, time.time_since_epoch() / 1s));
  }

  static void on_window_expiration(const std::string& key, State& state, mr::Output<std::string>& out) {
    out.emit(fmt::format("{} first {}", key, to_text(state.first.edit())));
    out.emit(fmt::format("{} sum {}", key, state.sum.read()));
    for (const Item& item : state.bag.read()) out.emit(fmt::format("{} bag {}", item.key, to_text(item)));
    for (const auto& [id, run] : state.runs.read()) out.emit(fmt::format("{} map {}:{}", key, id, run));
    for (const std::int64_t id : state.ids.read()) out.emit(fmt::format("{} set {}", key, id));
  }
};

void cells(Job& job) {
  print_results("Cells", by_key(job.read_channel() | mr::WindowInto(mr::FixedWindows(1h))) |
                             mr::named("Cells", mr::ParDo(UseEveryCell{})));
}

void stateful_transforms(Job& job) {
  const mr::PCollection<Item> items = job.read_channel();
  const auto last_digits = [](const Item& item) { return item.id % 100; };
  const auto print_firsts = [&](const std::string& name, mr::TimeDomain domain) {
    print_results(name, items | mr::named(name, mr::Deduplicate::by(last_digits, 20min, domain)) | mr::Map(to_text));
  };
  print_firsts("ByEventTime", mr::TimeDomain::kEventTime);
  print_firsts("ByProcessingTime", mr::TimeDomain::kProcessingTime);
  print_results("Values", items | mr::Map([](const Item& item) { return std::to_string(item.id % 100); }) |
                              mr::named("Values", mr::Deduplicate::values(20min)));
  print_results("Batches", by_key(items) | mr::named("Batches", mr::GroupIntoBatches(3, 20min)) |
                               mr::Map([](const mr::KV<std::string, std::vector<Item>>& batch) {
                                 std::string text = batch.key;
                                 for (const Item& item : batch.value) text += " " + to_text(item);
                                 return text;
                               }));
}

}  // namespace

Pipelines state_pipelines() { return {{"cells", cells}, {"stateful_transforms", stateful_transforms}}; }

}  // namespace fixtures
