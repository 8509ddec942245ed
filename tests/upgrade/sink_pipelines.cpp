// Pipelines that write the same items to every kind of file sink.
#include <millrace/formats.h>

#include "fixture_job.h"

namespace fixtures {
namespace {

void write_everywhere(const mr::PCollection<Item>& items) {
  const auto lines = items | mr::Map(to_text);
  lines | mr::named("Text", mr::TextIO::write("out/text/x"));
  lines | mr::named("Shards", mr::TextIO::write("out/shards/x").with_num_shards(3).with_suffix(".gz"));
  lines | mr::named("Parts", mr::TextIO::write("out/parts/x").with_num_shards(1).with_max_file_size(mr::KiB(8)));
  items | mr::named("Csv", mr::CsvIO::write("out/csv/x"));
  items | mr::named("CsvShards", mr::CsvIO::write("out/csv_shards/x").with_num_shards(2));
  items | mr::named("Json", mr::JsonIO::write("out/json/x"));
  items | mr::named("JsonShards", mr::JsonIO::write("out/json_shards/x").with_num_shards(2));
  items | mr::named("Parquet", mr::ParquetIO::write("out/parquet/x"));
  items | mr::named("ParquetShards", mr::ParquetIO::write("out/parquet_shards/x").with_num_shards(2));
  items | mr::named("Partitions", mr::ParquetIO::write("out/partitions/").partitioned_by("group", &Item::key));
}

void batch_sinks(Job& job) {
  write_everywhere(job.mark(job.pipeline | mr::named("Read", mr::GenerateSequence(0, 3000))));
}

void stream_sinks(Job& job) { write_everywhere(job.read_channel() | mr::WindowInto(mr::FixedWindows(1min))); }

void triggered_sinks(Job& job) {
  write_everywhere(job.read_channel() | mr::WindowInto(mr::FixedWindows(1min))
                                            .triggering(mr::AfterWatermark().with_late_firings(mr::AfterCount(100)))
                                            .with_allowed_lateness(1h)
                                            .discarding());
}

}  // namespace

Pipelines sink_pipelines() {
  return {{"batch_sinks", batch_sinks}, {"stream_sinks", stream_sinks}, {"triggered_sinks", triggered_sinks}};
}

}  // namespace fixtures
