#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "kafka/consumer.h"
#include "kafka/group.h"
#include "millrace/metrics/metrics.h"
#include "millrace/sdk/held_state.h"
#include "millrace/transforms/sources.h"

namespace millrace {
namespace kafka {
namespace {

/// A reader's restriction: its share of the partitions, present and future. Checkpoints hold it.
struct Cursor {
  struct Progress {
    std::int64_t offset = RD_KAFKA_OFFSET_BEGINNING;
    Timestamp latest = kMinTimestamp;
  };

  std::uint64_t reader = 0;
  std::uint64_t readers = 1;
  std::map<Partition, Progress> partitions{};
  Partition last_read{};
  Timestamp surveyed_at = kMinTimestamp;

  bool includes(const Partition& partition) const {
    return (detail::hash_bytes(partition.first) % readers + static_cast<std::uint64_t>(partition.second)) % readers ==
           reader;
  }
};

/// What one application of `KafkaIO::read` shares within a process.
struct Source {
  std::shared_ptr<Consumer> connect() {
    const std::scoped_lock lock(mutex);
    if (!consumer) consumer = std::make_shared<Consumer>(options, keeps_state, is_embedded);
    return consumer;
  }

  ReadOptions options;
  bool keeps_state = false;
  bool is_embedded = true;
  std::mutex mutex;
  std::shared_ptr<Consumer> consumer;
};

struct StartReaders {
  void process(const Bytes&, BundleFinalizer& finalizer, Output<Cursor>& out) const {
    const Offsets start = find_start(source->options, source->keeps_state);
    for (std::uint64_t reader = 0; reader < source->options.readers; ++reader) {
      Cursor cursor{reader, source->options.readers};
      for (const auto& [partition, offset] : start) {
        if (cursor.includes(partition)) cursor.partitions[partition] = {offset};
      }
      out.emit(std::move(cursor));
    }
    // Until a checkpoint holds where the end was, a restart would look for it again.
    if (source->options.starts_at_end) finalizer.request_commit();
  }

  std::shared_ptr<Source> source;
};

class ReadPartitions {
 public:
  static constexpr bool kPlacesItsErrors = true;

  explicit ReadPartitions(std::shared_ptr<Source> source) : source_(std::move(source)) {}

  static Cursor initial_restriction(const Cursor& start) { return start; }

  Continuation process(const Cursor&, CursorTracker<Cursor>& tracker, ManualWatermark& watermark,
                       const CheckpointInfo& run, BundleFinalizer& finalizer, Output<Record>& out) {
    const std::shared_ptr<Consumer> consumer = source_->connect();
    Cursor& cursor = tracker.cursor();
    const Signal news = consumer->signal_for(cursor.reader);
    const std::shared_ptr<const Consumer::Survey> survey = consumer->survey();
    const bool is_new_survey = std::exchange(cursor.surveyed_at, survey->time) != survey->time;
    for (std::size_t i = 0; is_new_survey && i < survey->partitions.size(); ++i) {
      if (cursor.includes(survey->partitions[i])) cursor.partitions.try_emplace(survey->partitions[i]);
    }

    Offsets reached;
    const bool has_more = !run.is_last_turn && read(*consumer, tracker, reached, out);
    advance(watermark, cursor, *consumer, *survey);
    // A finalization may be lost, so now and then every offset is committed again.
    for (const auto& [partition, progress] : cursor.partitions) {
      if (!is_new_survey && !run.is_last_turn) break;
      if (progress.offset >= 0) reached[partition] = progress.offset;
      if (const auto end = survey->ends.find(partition); end != survey->ends.end())
        Gauge("kafka", fmt::format("records_behind/{}/{}", partition.first, partition.second))
            .set(std::max<std::int64_t>(end->second - std::max<std::int64_t>(progress.offset, 0), 0));
    }
    if (!source_->options.group.empty() && !reached.empty()) {
      finalizer.after_delivery(std::nullopt, [weak = std::weak_ptr(consumer), reached = std::move(reached)] {
        if (const std::shared_ptr<Consumer> alive = weak.lock()) alive->commit(reached);
      });
    }
    const Continuation next = Continuation::resume_after(Duration(has_more ? 0 : 1'000));
    return cursor.partitions.empty() && !source_->is_embedded ? next : next.or_when(news);
  }

 private:
  /// Returns whether it had to yield.
  bool read(Consumer& consumer, CursorTracker<Cursor>& tracker, Offsets& reached, Output<Record>& out) {
    Cursor& cursor = tracker.cursor();
    const Timestamp now = wall_time();
    // From the partition after the last that was read, so that a backlog in one starves no other.
    auto each = cursor.partitions.upper_bound(cursor.last_read);
    bool must_yield = false;
    for (std::size_t left = cursor.partitions.size(); left > 0 && !must_yield; --left, ++each) {
      if (each == cursor.partitions.end()) each = cursor.partitions.begin();
      auto& [partition, progress] = *each;
      Consumer::Feed& feed = consumer.feed(partition, progress.offset, cursor.reader);
      while (!must_yield && feed.next(record_, source_->options.accept_lost_records)) {
        const Timestamp time = time_of(consumer, record_);
        // One record from the far future must not make all others late.
        progress.latest = std::max(progress.latest, std::min(time, now));
        out.emit_filled_at(time, [this](Record& spare) { std::swap(spare, record_); });
        must_yield = tracker.should_yield();
      }
      if (std::exchange(progress.offset, feed.offset()) != feed.offset() && progress.offset >= 0)
        reached[partition] = progress.offset;
      if (must_yield) cursor.last_read = partition;
    }
    return must_yield;
  }

  static Timestamp time_of(const Consumer& consumer, const Record& record) {
    try {
      return consumer.time_of(record);
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format("{}, at offset {} in partition {} of \"{}\"", error.what(), record.offset,
                                           record.partition, record.topic));
    }
  }

  void advance(ManualWatermark& watermark, const Cursor& cursor, Consumer& consumer,
               const Consumer::Survey& survey) const {
    Timestamp latest = kMinTimestamp;
    for (const auto& [partition, progress] : cursor.partitions) latest = std::max(latest, progress.latest);
    // That is also the time of any partition that is still to be found.
    Timestamp earliest = consumer.time_in_silence(latest, survey);
    const Partition* holder = nullptr;
    for (const auto& [partition, progress] : cursor.partitions) {
      const auto end = survey.ends.find(partition);
      if (progress.latest > earliest || (end != survey.ends.end() && progress.offset >= end->second)) continue;
      earliest = progress.latest;
      holder = &partition;
    }
    watermark.advance_to(earliest - source_->options.max_out_of_order);
    if (holder == nullptr) return;
    Gauge("kafka", fmt::format("holds_watermark/{}/{}", holder->first, holder->second))
        .set(watermark.current().time_since_epoch().count());
  }

  std::shared_ptr<Source> source_;
  Record record_;
};

}  // namespace
}  // namespace kafka

PCollection<kafka::Record> KafkaIO::Read::expand(const PBegin& pipeline) const {
  graph::Builder& builder = builder_of(pipeline);
  const auto source = std::make_shared<kafka::Source>();
  source->options = options_;
  const std::set<std::string> topics(options_.topics.begin(), options_.topics.end());
  source->options.topics.assign(topics.begin(), topics.end());
  if (topics.empty() || topics.contains("")) builder.refuse("name at least one topic, and none by an empty name");
  if (options_.readers == 0 || options_.readers > 10'000) builder.refuse("readers must be from 1 to 10,000");
  if (options_.max_out_of_order < Duration(0)) builder.refuse("max_out_of_order cannot be negative");
  try {
    kafka::Client::check(options_.cluster, kafka::consumer_role(options_));
  } catch (const std::invalid_argument& error) {
    builder.refuse(error.what());
  }

  const auto records = pipeline | Impulse().for_source(SourceIdentity::kafka(topics)) |
                       named("Start", ParDo(kafka::StartReaders{source})) |
                       named("Read", ParDo(kafka::ReadPartitions(source)));
  builder.before_run(
      [source, reader = builder.graph().steps.back().id](const graph::Graph& graph, const graph::RunSettings& run) {
        const graph::Step* holder = find_state_after(graph, graph.steps[reader], false, run.is_embedded);
        source->keeps_state = holder != nullptr;
        source->is_embedded = run.is_embedded;
        if (holder == nullptr || source->options.group.empty() || run.has_checkpoint_dir || !run.is_embedded) return;
        throw holder->error(
            "this step keeps state from Kafka. A group stores only offsets, so a restart would go on past records "
            "whose effect was lost. Give --checkpoint_dir, or no group");
      });
  builder.on_end([source] {
    const std::scoped_lock lock(source->mutex);
    source->consumer.reset();
  });
  builder.stop_in_order();
  return records;
}

}  // namespace millrace
