#include "millrace/kinesis/create_stream.h"

#include "connectors/kinesis/stream_api.h"

namespace millrace::kinesis {

DStream<Record> create_record_stream(const StreamingContext& ssc, const StreamOptions& options, SourceLine line) {
  const auto read = [pipeline = PBegin(ssc.pipeline()), name = bare_stream_name(options.stream_name),
                     source = KinesisIO::read(options, line).in_batches(ssc.clock())] {
    return name.empty() ? pipeline | source : pipeline.apply(name, source);
  };
  return ssc.source("Kinesis", line, read);
}

DStream<Bytes> create_stream(const StreamingContext& ssc, const StreamOptions& options, SourceLine line) {
  return create_stream(ssc, options, [](Record record) { return std::move(record.data); }, line);
}

DStream<Bytes> create_stream(const StreamingContext& ssc, std::string stream_name, std::string endpoint_url,
                             Duration checkpoint_interval, InitialPosition initial_position, StorageLevel storage_level,
                             SourceLine line) {
  return create_stream(ssc,
                       {.stream_name = std::move(stream_name),
                        .endpoint_url = std::move(endpoint_url),
                        .initial_position = initial_position,
                        .checkpoint_interval = checkpoint_interval,
                        .storage_level = storage_level},
                       line);
}

}  // namespace millrace::kinesis
