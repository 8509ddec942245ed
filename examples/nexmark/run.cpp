#include "run.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "replay.h"

namespace nexmark {
namespace {

constexpr std::int64_t kEventsPerBlock = 100'000;
static_assert(kEventsPerBlock % kEventsPerCycle == 0);

struct Tags {
  mr::TupleTag<Person> people{"people"};
  mr::TupleTag<Auction> auctions{"auctions"};
  mr::TupleTag<Bid> bids{"bids"};
};

/// Gives events in order, as Replay does, but makes each anew.
class Generator {
 public:
  explicit Generator(std::int64_t first_event) : next_event_(first_event) {}

  void next(auto& event) { generate(next_event_++, event); }

 private:
  std::int64_t next_event_;
};

/// Calls `start(time)` for each millisecond of a block, and then `emit(output, fill)` for each of its events.
template <class Maker>
void for_each_event(std::int64_t block, std::int64_t count, const Tags& tags, mr::MultiOutput& out, const auto& start,
                    const auto& emit) {
  const mr::Output<Person> people = out[tags.people];
  const mr::Output<Auction> auctions = out[tags.auctions];
  const mr::Output<Bid> bids = out[tags.bids];
  const std::int64_t end = std::min(count, (block + 1) * kEventsPerBlock);
  std::int64_t event = block * kEventsPerBlock;
  while (event < end) {
    Maker maker(event);
    const auto fill = [&maker](auto& element) { maker.next(element); };
    for (const std::int64_t cycle_end = std::min(end, event + kEventsPerCycle); event < cycle_end;) {
      start(time_of(event));
      const std::int64_t millisecond_end = std::min(end, event + kEventsPerMillisecond);
      // Within a millisecond, nothing but bids follows a bid.
      for (; event < millisecond_end && !is_bid(event); ++event) {
        if (is_person(event)) emit(people, fill);
        else emit(auctions, fill);
      }
      for (; event < millisecond_end; ++event) emit(bids, fill);
    }
  }
}

/// Like a partition of a topic, it has every `step`th block, starting from `first`.
struct Partition {
  std::int64_t first;
  std::int64_t step;
  std::int64_t blocks;
};

template <class Maker>
struct ReadPartition {
  static mr::OffsetRange initial_restriction(const Partition& partition) { return {0, partition.blocks}; }

  mr::Continuation process(const Partition& partition, mr::OffsetTracker& tracker, mr::ManualWatermark& watermark,
                           mr::MultiOutput& out) const {
    const std::int64_t turn = tracker.restriction().begin;
    if (!tracker.try_claim(turn)) return mr::Continuation::done();
    const std::int64_t block = partition.first + (turn * partition.step);
    for_each_event<Maker>(
        block, count, tags, out, [&watermark](Timestamp time) { watermark.advance_to(time); },
        [](const auto& output, const auto& fill) { output.emit_filled(fill); });
    watermark.advance_to(time_of((block + partition.step) * kEventsPerBlock));
    return mr::Continuation::resume();
  }

  std::int64_t count;
  Tags tags{};
};

template <class Maker>
struct ReadBlock {
  void process(std::int64_t block, mr::MultiOutput& out) const {
    Timestamp now;
    for_each_event<Maker>(
        block, count, tags, out, [&now](Timestamp time) { now = time; },
        [&now](const auto& output, const auto& fill) { output.emit_filled_at(now, fill); });
  }

  std::int64_t count;
  Tags tags{};
};

std::vector<Partition> partitions(std::int64_t blocks) {
  const std::int64_t step = std::max<std::int64_t>(std::thread::hardware_concurrency(), 2) * 2;
  std::vector<Partition> all;
  all.reserve(static_cast<std::size_t>(step));
  for (std::int64_t first = 0; first < std::min(step, blocks); ++first) {
    all.push_back({first, step, (blocks - first + step - 1) / step});
  }
  return all;
}

template <class Maker>
Events read_events(mr::Pipeline& pipeline, std::int64_t count) {
  const std::int64_t blocks = (count + kEventsPerBlock - 1) / kEventsPerBlock;
  const Tags tags;
  const auto read = [&tags](const auto& reader) {
    return mr::named("Generate", mr::ParDo(reader).with_output_tags(tags.people, tags.auctions, tags.bids));
  };
  const mr::PCollectionTuple events =
      pipeline.options().runner_kind() == mr::RunnerKind::kEmbedded || pipeline.options().cluster.streaming
          ? pipeline | mr::Create(partitions(blocks)) | read(ReadPartition<Maker>{count})
          : pipeline | mr::GenerateSequence(0, blocks) | read(ReadBlock<Maker>{count});
  return {events[tags.people], events[tags.auctions], events[tags.bids]};
}

struct Totals {
  std::int64_t results = 0;
  std::uint64_t checksum = 0;
};

struct AddUp {
  static Totals create_accumulator() { return {}; }
  static void add_input(Totals& totals, std::uint64_t digest) { merge(totals, {1, digest}); }
  static void merge(Totals& into, const Totals& other) {
    into.results += other.results;
    into.checksum += other.checksum;
  }
  static Totals extract_output(const Totals& totals) { return totals; }
};

// A distribution's maximum, unlike a counter, is the same if a runner repeats the step.
constexpr std::string_view kMetrics = "nexmark";

void record(const Totals& totals, const mr::Pane& pane) {
  if (pane.timing == mr::Pane::Timing::kEarly) return;
  mr::Distribution(kMetrics, "results").update(totals.results);
  mr::Distribution(kMetrics, "checksum_high").update(static_cast<std::int64_t>(totals.checksum >> 32U));
  mr::Distribution(kMetrics, "checksum_low").update(static_cast<std::uint32_t>(totals.checksum));
}

}  // namespace

Events generate_events(mr::Pipeline& pipeline, std::int64_t count) { return read_events<Generator>(pipeline, count); }

Events replay_events(mr::Pipeline& pipeline, std::int64_t count) { return read_events<Replay>(pipeline, count); }

void add_up(const Digests& digests) {
  // A stream's global window must be able to fire early.
  const auto all = mr::WindowInto(mr::GlobalWindows()).accumulating();
  const auto hourly = mr::AfterWatermark().with_early_firings(mr::AfterProcessingTime(std::chrono::hours(1)));
  digests |
      mr::named("AllResults", digests.is_unbounded() ? all.triggering(hourly) : all.triggering(mr::AfterWatermark())) |
      mr::named("AddUp", mr::Combine::globally(AddUp{})) | mr::named("Record", mr::ParDo(record));
}

void report(const mr::PipelineResult& result, std::int64_t events, std::chrono::steady_clock::time_point start) {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const mr::MetricResults metrics = result.metrics();
  const auto recorded = [&metrics](std::string_view name) { return metrics.distribution(kMetrics, name).max; };
  fmt::print("events_per_second={:.0f} results={} checksum={:08x}{:08x}\n",
             static_cast<double>(events) / elapsed.count(), recorded("results"), recorded("checksum_high"),
             recorded("checksum_low"));
}

}  // namespace nexmark
