#include <fmt/format.h>

#include <memory>
#include <utility>
#include <vector>

#include "base/process_name.h"
#include "connectors/kinesis/shard_reader.h"
#include "millrace/transforms/sources.h"

namespace millrace {
namespace kinesis {
namespace {

/// Shards come and go, but a runner cannot be handed a new restriction later. So a fixed few each read a share.
struct Readers {
  static constexpr bool kPlacesItsErrors = true;

  static Cursor initial_restriction(const Bytes&) { return {.job = detail::random_token()}; }

  std::vector<Cursor> split_restriction(const Bytes&, const Cursor& whole) const {
    const std::size_t count = source->has_limit() ? 1 : source->options().readers;
    std::vector<Cursor> cursors;
    while (cursors.size() < count) cursors.push_back({.job = whole.job, .reader = cursors.size(), .readers = count});
    return cursors;
  }

  std::shared_ptr<Source> source;
};

struct UnboundedReaders : Readers {
  Continuation process(const Bytes&, CursorTracker<Cursor>& tracker, ManualWatermark& watermark,
                       const CheckpointInfo& run, BundleFinalizer& finalizer, Output<Record>& out) const {
    if (run.has_gone_back) source->note_gone_back();
    return ShardReader(*source, tracker, &watermark, finalizer, out).run(run);
  }
};

struct BoundedReader : Readers {
  Continuation process(const Bytes&, CursorTracker<Cursor>& tracker, BundleFinalizer& finalizer,
                       Output<Record>& out) const {
    return ShardReader(*source, tracker, nullptr, finalizer, out).run({});
  }
};

}  // namespace
}  // namespace kinesis

KinesisIO::Read KinesisIO::Read::with_timestamps(std::function<Timestamp(const kinesis::Record&)> time_of,
                                                 Duration max_out_of_order) const {
  Read copy = *this;
  copy.timing_.time_of = std::move(time_of);
  copy.timing_.max_out_of_order = max_out_of_order;
  return copy;
}

KinesisIO::Read KinesisIO::Read::in_batches(BatchClock clock) const {
  Read copy = *this;
  copy.timing_.batches = std::move(clock);
  return copy;
}

PCollection<kinesis::Record> KinesisIO::Read::expand(const PBegin& pipeline) const {
  graph::Builder& builder = builder_of(pipeline);
  std::shared_ptr<kinesis::Source> source;
  try {
    source = std::make_shared<kinesis::Source>(options_, timing_);
  } catch (const std::invalid_argument& error) {
    builder.refuse(error.what());
  }
  builder.claim(options_.app_name.empty() ? "the job's name as an application name"
                                          : fmt::format("the application name \"{}\"", options_.app_name));

  const std::string stream(kinesis::bare_stream_name(options_.stream_name));
  const auto impulse = pipeline | Impulse().for_source(SourceIdentity::kinesis(stream, source->has_limit()));
  const auto records = source->is_bounded() ? impulse | named("Read", ParDo(kinesis::BoundedReader{{source}}))
                                            : impulse | named("Read", ParDo(kinesis::UnboundedReaders{{source}}));
  builder.before_run(
      [source, reader = builder.graph().steps.back().id](const graph::Graph& graph, const graph::RunSettings& run) {
        source->fit_to(graph, reader, run);
      });
  builder.add_lease(source);
  builder.on_resume([source](const CheckpointInfo& run) {
    if (run.has_gone_back) source->go_back();
  });
  builder.on_end([source] { source->close(); });
  if (!source->is_bounded()) builder.stop_in_order();
  return timing_.batches ? records | IntoBatches(timing_.batches->interval()) : records;
}

}  // namespace millrace
