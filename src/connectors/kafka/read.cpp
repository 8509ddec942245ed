#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "base/connector_memory.h"
#include "connectors/kafka/group.h"
#include "connectors/kafka/partition_part.h"
#include "millrace/base/mutex.h"
#include "millrace/metrics/metrics.h"
#include "millrace/sdk/held_state.h"
#include "millrace/transforms/sources.h"

namespace millrace {
namespace kafka {
namespace {

/// What one application of `KafkaIO::read` shares within a process.
struct Source {
  std::shared_ptr<Consumer> connect() {
    const detail::Lock lock(mutex);
    if (!consumer) consumer = std::make_shared<Consumer>(options, keeps_state, is_embedded, memory.bytes());
    return consumer;
  }

  ReadOptions options;
  bool keeps_state = false;
  bool is_embedded = true;
  const detail::BufferShare memory{detail::BufferShare::Kind::kStream};
  detail::Mutex mutex;
  std::shared_ptr<Consumer> consumer MILLRACE_GUARDED_BY(mutex);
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
    const std::shared_ptr<const Consumer::Metadata> metadata = consumer->metadata();
    // Offsets mean nothing until the topics are known to be the ones that they are in.
    if (metadata->topics.empty()) return Continuation::resume_after(kLongestSleep).or_when(news);
    const bool is_new_metadata = cursor.surveyed_at != metadata->time;
    if (is_new_metadata) follow_metadata(cursor, *metadata, source_->options.accept_lost_records);

    ReaderTurn turn(consumer->parts(), cursor.reader, tracker.yield_signal());
    Turn shared{source_->options, *consumer, *metadata, cursor, watermark.current(), out, record_};
    PartList<PartitionPart> list;
    list.add_in_turn(cursor.partitions, cursor.last_read,
                     [&shared](auto& entry) { return PartitionPart(shared, entry.first, entry.second); });
    const std::vector<Part*> parts = list.pointers();
    const bool has_more = !run.is_last_turn && turn.read(parts);
    turn.finish(parts, watermark);

    Offsets reached = std::move(shared.moved);
    if (is_new_metadata || run.is_last_turn) {
      // A finalization may be lost, so now and then every offset is committed again.
      for (const auto& [partition, progress] : cursor.partitions) {
        if (progress.offset >= 0) reached[partition] = progress.offset;
      }
      for (const Part* part : parts) {
        if (const auto behind = part->status().records_behind)
          Gauge("kafka", "records_behind/" + part->name()).set(*behind);
      }
    }
    if (!source_->options.group.empty() && !reached.empty()) {
      finalizer.after_delivery(std::nullopt, [weak = std::weak_ptr(consumer), reached = std::move(reached)] {
        if (const std::shared_ptr<Consumer> alive = weak.lock()) alive->commit(reached);
      });
    }
    const Continuation next = Continuation::resume_after(has_more ? Duration(0) : kLongestSleep);
    return cursor.partitions.empty() && !source_->is_embedded ? next : next.or_when(news);
  }

 private:
  static constexpr Duration kLongestSleep{1'000};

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
  if (const auto fault = PartitionedSource::Settings{options_.max_out_of_order, options_.idle_after}.fault())
    builder.refuse(*fault);
  try {
    kafka::configure(options_.cluster, kafka::consumer_role(options_));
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
    const detail::Lock lock(source->mutex);
    source->consumer.reset();
  });
  builder.stop_in_order();
  return records;
}

}  // namespace millrace
