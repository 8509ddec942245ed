// A pipeline of DStreams, with every operation that keeps state from batch to batch.
#include <cstdlib>
#include <optional>
#include <vector>

#include "fixture_job.h"

namespace fixtures {
namespace {

using Total = mr::KV<std::string, std::int64_t>;

std::optional<std::int64_t> add_batch(const std::vector<std::int64_t>& ids, std::optional<std::int64_t> total) {
  for (const std::int64_t id : ids) total = total.value_or(0) + id;
  return total;
}

Total count_one(const std::string& key, const std::optional<std::int64_t>&, mr::KeyedState<std::int64_t>& count) {
  if (!count.is_timing_out()) count.update(count.get_or(0) + 1);
  return {key, count.get()};
}

void print_totals(const std::string& name, const mr::DStream<Total>& totals) {
  totals.foreach_rdd([name](const mr::Rdd<Total>& rdd) {
    for (const Total& total : rdd.collect())
      print_line(fmt::format("{} {} {} {}", name, rdd.time().time_since_epoch() / 1s, total.key, total.value));
  });
}

/// The input is a watched file, which can be read again after a crash.
void dstreams(Job& job) {
  const mr::StreamingContext ssc(job.pipeline, 1s);
  const auto lines =
      job.pipeline | mr::named("Read", mr::TextIO::read(job.options.input).watch_for_new_files({.interval = 20ms}));
  const auto ids = lines | mr::Map([](const std::string& line) -> std::int64_t { return std::stoll(line); });
  const mr::DStream<Item> items = ssc.from_pcollection(job.mark(ids));

  // The first output, so that a crash in it leaves the whole batch to the next run.
  items.foreach_rdd([crashes = job.options.crash_in_output](const mr::Rdd<Item>& rdd) {
    if (crashes && !rdd.is_empty()) std::_Exit(kCrashStatus);
    for (const Item& item : rdd.collect())
      print_line(fmt::format("Items {} {}", rdd.time().time_since_epoch() / 1s, to_text(item)));
  });
  const auto pairs = items.map([](const Item& item) { return Total{item.key, item.id}; });
  print_totals("Totals", pairs.update_state_by_key(add_batch, {{"k0", 1000}}).named("Totals"));
  print_totals("Counts", pairs.map_with_state(count_one, {.timeout = 1h}).named("Counts"));
  print_totals("Recent", pairs.reduce_by_key_and_window(std::plus<std::int64_t>(), 30s).named("Recent"));
}

}  // namespace

Pipelines dstream_pipelines() { return {{"dstreams", dstreams}}; }

}  // namespace fixtures
