// A pipeline for each kind of source.
#include <millrace/formats.h>
#include <millrace/kafka.h>
#include <millrace/kinesis.h>

#include <numeric>
#include <vector>

#include "fixture_job.h"

namespace fixtures {
namespace {

/// The sequences end before this number.
constexpr std::int64_t kSequenceEnd = 20'000;

struct InputRow {
  std::int64_t id = 0;
};

void write_items(Job& job, const mr::PCollection<std::int64_t>& ids) {
  job.mark(ids) | mr::Map(to_text) | mr::named("Write", mr::TextIO::write("out/items"));
}

void print_each(Job& job, const mr::PCollection<std::int64_t>& ids) {
  print_results("Items", job.mark(ids) | mr::Map(to_text));
}

void print_by_hour(Job& job, const mr::PCollection<std::int64_t>& ids) {
  print_results("Hours", group_items("Hours", job.mark(ids) | mr::WindowInto(mr::FixedWindows(1h))));
}

// A line or a record is "ID SECOND".

std::int64_t id_in(const std::string& line) { return std::stoll(line); }

mr::Timestamp time_in(std::string_view line) { return at_second(std::stoll(std::string(line.substr(line.find(' '))))); }

void text(Job& job) {
  write_items(job, job.pipeline | mr::named("Read", mr::TextIO::read(job.options.input)) | mr::Map(id_in));
}

void csv(Job& job) {
  const auto [rows, failures] =
      job.pipeline | mr::named("Read", mr::CsvIO::read<InputRow>(job.options.input).with_failures());
  write_items(job, rows | mr::Map(&InputRow::id));
  failures | mr::Map([](const mr::Failure<mr::BadInput>& failure) {
    return fmt::format("{}:{}", failure.element.path, failure.element.line);
  }) | mr::named("WriteFailures", mr::TextIO::write("failed/lines"));
}

void json(Job& job) {
  write_items(job,
              job.pipeline | mr::named("Read", mr::JsonIO::read<InputRow>(job.options.input)) | mr::Map(&InputRow::id));
}

void parquet(Job& job) {
  write_items(
      job, job.pipeline | mr::named("Read", mr::ParquetIO::read<InputRow>(job.options.input)) | mr::Map(&InputRow::id));
}

void range(Job& job) { write_items(job, job.pipeline | mr::named("Read", mr::GenerateSequence(0, kSequenceEnd))); }

void create(Job& job) {
  std::vector<std::int64_t> ids(kSequenceEnd);
  std::iota(ids.begin(), ids.end(), 0);
  write_items(job, job.pipeline | mr::named("Read", mr::Create(ids)));
}

void sequence(Job& job) {
  const auto numbers = mr::GenerateSequence::from(0).to(kSequenceEnd).with_timestamps(at_second);
  print_by_hour(job, job.pipeline | mr::named("Read", numbers));
}

void paced_sequence(Job& job) {
  // A stepped clock is no pause, and makes no numbers due. So the run that resumes is given a faster rate.
  const mr::Duration period = job.options.run == "new" ? mr::Duration(1) : mr::Duration(1min);
  print_each(job, job.pipeline | mr::named("Read", mr::GenerateSequence::from(0).to(30).with_rate(1, period)));
}

/// A tick for each minute from 11:50 to 12:20 on the day when fixtures are written, which is done at noon.
void ticks(Job& job) {
  const mr::Timestamp first = std::chrono::sys_days(std::chrono::year(2026) / 1 / 1) + 11h + 50min;
  print_each(job, job.pipeline | mr::named("Read", mr::PeriodicImpulse(1min).starting_at(first).until(first + 30min)) |
                      mr::Map([first](mr::Timestamp tick) -> std::int64_t { return (tick - first) / 1min; }));
}

/// A source such as users write.
struct CountUp {
  static mr::OffsetRange initial_restriction(const std::string&) { return {0, kSequenceEnd}; }

  static mr::Continuation process(const std::string&, mr::OffsetTracker& tracker, mr::ManualWatermark& watermark,
                                  mr::Output<std::int64_t>& out) {
    for (std::int64_t id = tracker.restriction().begin; tracker.try_claim(id); ++id) {
      watermark.advance_to(at_second(id));
      out.emit(id);
    }
    return mr::Continuation::done();
  }
};

void own_source(Job& job) {
  print_by_hour(job, job.pipeline | mr::named("Names", mr::Create({"feed"})) | mr::named("Read", mr::ParDo(CountUp{})));
}

mr::PCollection<std::int64_t> watch_input(Job& job, const mr::WatchOptions& watch) {
  return job.pipeline | mr::named("Read", mr::TextIO::read(job.options.input).watch_for_new_files(watch)) |
         mr::Map(id_in);
}

void watch(Job& job) { print_each(job, watch_input(job, {.interval = 20ms})); }

void watch_with_times(Job& job) { print_by_hour(job, watch_input(job, {.interval = 20ms, .time_of = time_in})); }

void watch_to_files(Job& job) {
  job.mark(watch_input(job, {.interval = 20ms, .time_of = time_in})) | mr::Map(to_text) |
      mr::WindowInto(mr::FixedWindows(1h)) | mr::named("Write", mr::TextIO::write("out/items"));
}

void kafka(Job& job) {
  const auto read = mr::KafkaIO::read(
      {.cluster = {.brokers = job.options.brokers}, .topics = {job.options.input}, .group = job.options.input});
  print_by_hour(job, job.pipeline | mr::named("Read", read) |
                         mr::Map([](const mr::kafka::Record& record) { return id_in(record.value.str()); }));
}

mr::kinesis::StreamOptions stream_options(const Job& job) {
  mr::kinesis::StreamOptions stream;
  stream.app_name = job.options.input;
  stream.stream_name = "items";
  stream.endpoint_url = job.options.aws_url;
  stream.dynamodb_endpoint_url = job.options.aws_url;
  stream.initial_position = mr::kinesis::InitialPosition::trim_horizon();
  stream.poll_interval = 100ms;
  stream.failover_time = 2s;
  return stream;
}

std::int64_t id_in_record(const mr::kinesis::Record& record) { return id_in(record.data.str()); }

mr::PCollection<std::int64_t> read_stream(Job& job, const mr::KinesisIO::Read& read) {
  return job.pipeline | mr::named("Read", read) | mr::Map(id_in_record);
}

void kinesis(Job& job) { print_by_hour(job, read_stream(job, mr::KinesisIO::read(stream_options(job)))); }

void kinesis_with_times(Job& job) {
  const auto time_of = [](const mr::kinesis::Record& record) { return time_in(record.data.text()); };
  print_by_hour(job, read_stream(job, mr::KinesisIO::read(stream_options(job)).with_timestamps(time_of, 1s)));
}

void kinesis_without_state(Job& job) { print_each(job, read_stream(job, mr::KinesisIO::read(stream_options(job)))); }

void kinesis_batches(Job& job) {
  const mr::StreamingContext ssc(job.pipeline, 1s);
  mr::kinesis::create_stream(ssc, stream_options(job), id_in_record)
      .transform([&job](const mr::PCollection<std::int64_t>& ids) { return job.mark(ids) | mr::Map(to_text); })
      .foreach_rdd([](const mr::Rdd<std::string>& items) {
        for (const std::string& item : items.collect()) print_line("Items global " + item);
      });
}

}  // namespace

Pipelines source_pipelines() {
  return {{"text", text},
          {"csv", csv},
          {"json", json},
          {"parquet", parquet},
          {"range", range},
          {"create", create},
          {"sequence", sequence},
          {"paced_sequence", paced_sequence},
          {"ticks", ticks},
          {"own_source", own_source},
          {"watch", watch},
          {"watch_with_times", watch_with_times},
          {"watch_to_files", watch_to_files},
          {"kafka", kafka},
          {"kinesis", kinesis},
          {"kinesis_with_times", kinesis_with_times},
          {"kinesis_without_state", kinesis_without_state},
          {"kinesis_batches", kinesis_batches}};
}

}  // namespace fixtures
