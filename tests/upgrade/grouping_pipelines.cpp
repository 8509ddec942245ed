// Pipelines whose state is in groupings, combines and views.
#include <fmt/ranges.h>

#include <tuple>
#include <utility>
#include <vector>

#include "fixture_job.h"

namespace fixtures {
namespace {

template <class Value>
void print_pairs(const std::string& name, const mr::PCollection<mr::KV<std::string, Value>>& pairs) {
  print_results(name, pairs | mr::Map([](const mr::KV<std::string, Value>& pair) {
                        return fmt::format("{} {}", pair.key, pair.value);
                      }));
}

template <class Combine>
void print_combined(const std::string& name, const mr::PCollection<Item>& items, const Combine& combine) {
  print_pairs(name, ids_by_key(items) | mr::named(name, combine));
}

void print_groups(const std::string& name, const mr::PCollection<Item>& items) {
  print_results(name, group_items(name, items));
}

/// A combine such as users write, with a struct for its accumulator.
struct SpanFn {
  struct Span {
    std::int64_t least = INT64_MAX;
    std::int64_t most = INT64_MIN;
  };

  static Span create_accumulator() { return {}; }
  static void add_input(Span& span, std::int64_t id) { merge(span, {id, id}); }
  static void merge(Span& span, const Span& other) {
    span = {std::min(span.least, other.least), std::max(span.most, other.most)};
  }
  static std::int64_t extract_output(const Span& span) { return span.most - span.least; }
};

void print_distinct(const std::string& name, const mr::PCollection<Item>& items) {
  print_results(name, items | mr::Map([](const Item& item) { return std::to_string(item.id % 100); }) |
                          mr::named(name, mr::Distinct()));
}

/// Joins each even id with the odd one after it.
void print_joined(const std::string& name, const mr::PCollection<Item>& items) {
  const auto side = [&items](std::int64_t parity) {
    return items | mr::ParDo([parity](const Item& item, mr::Output<mr::KV<std::int64_t, Item>>& out) {
             if (item.id % 2 == parity) out.emit({item.id / 2, item});
           });
  };
  print_results(name, std::tuple(side(0), side(1)) | mr::named(name, mr::Join::inner()) |
                          mr::Map([](const mr::KV<std::int64_t, std::pair<Item, Item>>& joined) {
                            return to_text(joined.value.first) + " " + to_text(joined.value.second);
                          }));
}

void print_library_groupings(const mr::PCollection<Item>& items) {
  print_groups("Groups", items);
  print_combined("Sum", items, mr::Sum::per_key());
  print_combined("Count", items, mr::Count::per_key());
  print_combined("Mean", items, mr::Mean::per_key());
  print_combined("Min", items, mr::Min::per_key());
  print_combined("Max", items, mr::Max::per_key());
  print_combined("Top", items, mr::Top::smallest_per_key(2));
  print_combined("Span", items, mr::Combine::per_key(SpanFn{}));
  print_pairs("Elements", items | mr::Map(&Item::key) | mr::named("Elements", mr::Count::per_element()));
  print_distinct("Distinct", items);
  print_joined("Join", items);
}

/// Windows such as users write: a minute for each key, which the window carries.
struct MinutesOfKeys {
  static std::string name() { return "minutes of keys"; }
  static mr::Window assign(const Item& item, mr::Timestamp time) {
    const mr::Timestamp start = std::chrono::floor<std::chrono::minutes>(time);
    return mr::make_window(start, start + 1min, item.key);
  }
};

void windows(Job& job) {
  const mr::PCollection<Item> items = job.read_channel();
  const auto minutes = items | mr::WindowInto(mr::FixedWindows(1min));
  print_library_groupings(minutes);
  print_combined("Latest", minutes, mr::Latest::per_key());
  print_combined("Sample", minutes, mr::Sample::fixed_size_per_key(100));
  print_groups("OwnWindows", items | mr::WindowInto(MinutesOfKeys{}));
  print_groups(
      "Earliest",
      items | mr::WindowInto(mr::FixedWindows(1min)).with_timestamp_combiner(mr::TimestampCombiner::kEarliest));

  // A combine straight after its windows works on slices of time.
  const auto sliding = mr::WindowInto(mr::SlidingWindows(2min, 1min));
  const auto sessions = mr::WindowInto(mr::Sessions(30s));
  print_groups("Sliding", items | sliding);
  print_groups("Sessions", items | sessions);
  print_pairs("SlidingSum", ids_by_key(items) | sliding | mr::named("SlidingSum", mr::Sum::per_key()));
  print_pairs("SessionSum", ids_by_key(items) | sessions | mr::named("SessionSum", mr::Sum::per_key()));
}

void triggers(Job& job) {
  const mr::PCollection<Item> items = job.read_channel();
  const auto minutes = mr::WindowInto(mr::FixedWindows(1min)).with_allowed_lateness(1h);
  const auto early = mr::AfterWatermark().with_early_firings(mr::AfterCount(3)).with_late_firings(mr::AfterCount(1));
  print_groups("Early", items | minutes.triggering(early).discarding());
  print_combined("Accumulating", items | minutes.accumulating(), mr::Sum::per_key());
  print_groups("Late", items | minutes.discarding());
  print_distinct("Distinct", items | minutes.discarding());
  const auto in_turn = mr::AfterEach(mr::AfterCount(1), mr::AfterAll(mr::AfterCount(2), mr::AfterCount(3)));
  print_groups("InTurn", items | mr::WindowInto().triggering(mr::Repeatedly(in_turn)).discarding());
  const auto in_a_while = mr::AfterFirst(mr::AfterCount(1000), mr::AfterProcessingTime(20min).aligned_to(1min));
  print_groups("Delayed", items | mr::WindowInto().triggering(mr::Repeatedly(in_a_while)).discarding());
  print_groups(
      "Sessions",
      items | mr::WindowInto(mr::Sessions(30s)).with_allowed_lateness(1h).triggering(mr::Never()).discarding());
}

/// The same items feed the views and the step that reads them, so a checkpoint finds them waiting.
void batch_groupings(Job& job) {
  const mr::PCollection<Item> items = job.mark(job.pipeline | mr::named("Read", mr::GenerateSequence(0, 3000)));
  print_library_groupings(items);
  print_results("Reshuffle", items | mr::named("Reshuffle", mr::Reshuffle()) | mr::Map(to_text));

  const auto count = items | mr::named("Total", mr::Count::globally()) | mr::named("TotalView", mr::AsSingleton());
  const auto list = items | mr::named("List", mr::AsList());
  const auto map =
      items | mr::Map([](const Item& item) { return mr::KV{item.id, item.run}; }) | mr::named("Runs", mr::AsMap());
  const auto multimap = ids_by_key(items) | mr::named("Multimap", mr::AsMultimap());
  const auto look_up = [](const Item& item, std::int64_t total, const std::vector<Item>& all,
                          const mr::MapView<std::int64_t, std::string>& runs,
                          const mr::MultimapView<std::string, std::int64_t>& ids) {
    return fmt::format("{} {} {} {} {}", to_text(item), total, all.size(), runs.at(item.id), ids.find(item.key).size());
  };
  print_results("LookUp", items | mr::named("LookUp", mr::Map(look_up).with_side_inputs(count, list, map, multimap)));

  job.when_done = [all = items | mr::named("Collect", mr::Collect())](const mr::PipelineResult& result) {
    for (const Item& item : result.get(all)) print_line("Collect global " + to_text(item));
  };
}

std::string beside(const Item& item, const std::vector<Item>& others) {
  std::string text = to_text(item);
  for (const Item& other : others) text += " " + to_text(other);
  return text;
}

void stream_views(Job& job) {
  const mr::PCollection<Item> items = job.read_channel();
  const mr::PCollection<Item> side = job.read_channel("Side");
  const auto minutes = mr::WindowInto(mr::FixedWindows(1min));
  const auto print_beside = [&](const std::string& name, const mr::PCollection<Item>& others) {
    const auto view = others | mr::named(name + "View", mr::AsList());
    print_results(name, items | minutes | mr::named(name, mr::Map(beside).with_side_inputs(view)));
  };
  print_beside("Windowed", side | minutes);
  print_beside("Refreshed", side | mr::WindowInto().triggering(mr::Repeatedly(mr::AfterCount(4))).discarding());
  print_beside("Bounded", job.mark(job.pipeline | mr::named("Constant", mr::GenerateSequence(900, 902))));
}

}  // namespace

Pipelines grouping_pipelines() {
  return {{"windows", windows},
          {"triggers", triggers},
          {"batch_groupings", batch_groupings},
          {"stream_views", stream_views}};
}

}  // namespace fixtures
