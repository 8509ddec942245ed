// The pipelines that the tests of formats, object stores and Kafka run.
#include <millrace/cloud.h>
#include <millrace/formats.h>
#include <millrace/kafka.h>
#include <millrace/millrace.h>

#include <map>

#include "../support/tally_job.h"

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  std::string trial;
  std::string input;
  std::string output;
  std::string suffix;
  std::optional<std::size_t> shards;
  std::optional<mr::ByteSize> max_file_size;
  std::optional<std::int64_t> most_failures;
  std::int64_t count = 0;
  std::int64_t rate = 1'000'000'000;
  mr::cloud::S3Options s3;
  mr::cloud::GcsOptions gcs;
  mr::kafka::ReadOptions kafka{.cluster = {"none"}, .topics = {"none"}};

  void declare(mr::Flags& flags) {
    flags.add("trial", trial, "Which pipeline").required();
    flags.add("input", input, "A pattern, whose end says the format");
    flags.add("output", output, "A prefix or a topic");
    flags.add("suffix", suffix, "Of the output, which says its format");
    flags.add("shards", shards, "Of the output");
    flags.add("max_file_size", max_file_size, "Of the output");
    flags.add("most_failures", most_failures, "Of the input");
    flags.add("count", count, "Of numbers");
    flags.add("rate", rate, "Of numbers, in a second");
    flags.add("kms_key_id", s3.kms_key_id, "For S3");
    flags.add("requester_pays", s3.requester_pays, "For S3");
    flags.add("billing_project", gcs.billing_project, "For GCS");
    kafka.declare(flags);
  }
};

struct Flat {
  std::int64_t id = 0;
  std::optional<std::string> text;
  std::optional<double> number;
  std::optional<bool> flag;
  std::optional<std::chrono::sys_time<std::chrono::microseconds>> time;
  std::optional<std::chrono::sys_days> day;
};

struct Point {
  std::int16_t x = 0;
  std::optional<float> y;
};

struct Nested {
  std::int64_t id = 0;
  std::optional<Point> point;
  std::optional<std::vector<std::optional<Point>>> points;
  std::map<std::string, std::vector<std::string>> tags;
  std::optional<mr::Timestamp> time;
};

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

template <class T>
mr::PCollection<T> read(mr::Pipeline& p, const Options& options) {
  const mr::ReadRows<T> rows = has(options.input, ".parquet") ? mr::ParquetIO::read<T>(options.input)
                               : has(options.input, ".jsonl") ? mr::JsonIO::read<T>(options.input)
                                                              : mr::CsvIO::read<T>(options.input);
  if (!options.most_failures) return p | rows;
  const auto [good, bad] = p | rows.with_failures(options.most_failures);
  bad | mr::Map(&mr::Failure<mr::BadInput>::element) | mr::JsonIO::write("failed/x");
  return good;
}

template <class T, class Place>
void write(const mr::PCollection<T>& rows, const Options& options, const Place& place) {
  const auto apply = [&](auto sink) {
    if (options.shards) sink = sink.with_num_shards(*options.shards);
    if (options.max_file_size) sink = sink.with_max_file_size(*options.max_file_size);
    rows | place(sink.with_suffix(options.suffix));
  };
  if (has(options.suffix, ".parquet")) apply(mr::ParquetIO::write(options.output));
  else if (has(options.suffix, ".jsonl")) apply(mr::JsonIO::write(options.output));
  else apply(mr::CsvIO::write(options.output));
}

template <class T>
void convert(mr::Pipeline& p, const Options& options) {
  write(read<T>(p, options), options, std::identity());
}

void partition(mr::Pipeline& p, const Options& options) {
  write(read<Flat>(p, options), options, [](const auto& sink) { return sink.partitioned_by("key", &Flat::text); });
}

void to_folders(mr::Pipeline& p, const Options& options) {
  p | mr::TextIO::read(options.input) |
      mr::TextIO::write(options.output).to_folder([](const auto& line) { return line; });
}

void copy_lines(mr::Pipeline& p, const Options& options) {
  const auto lines = options.input == "-" ? p | mr::TextIO::read("-")
                                          : p | mr::FileIO::match(options.input) | mr::TextIO::read_files();
  const auto sink = mr::TextIO::write(options.output);
  lines | (options.shards ? sink.with_num_shards(*options.shards) : sink);
}

void watch_lines(mr::Pipeline& p, const Options& options) {
  p | mr::TextIO::read(options.input).watch_for_new_files({.interval = 50ms}) | mr::TextIO::write("-");
}

void sizes(mr::Pipeline& p, const Options& options) {
  const auto [files, failures] =
      p | mr::Create({options.input}) | mr::FileIO::match_all() | mr::FileIO::read_matches(mr::KiB(1)).with_failures();
  files | mr::FileIO::write(options.output, [](const mr::FileContents& file) {
    return fmt::format("{} {}", file.path, file.contents.size());
  });
  failures | mr::FileIO::write("failed/x", &mr::Failure<mr::FileInfo>::message);
}

auto numbers(mr::Pipeline& p, const Options& options) {
  return p | mr::GenerateSequence::from(0)
                 .to(options.count)
                 .with_rate(options.rate / 100, 10ms)
                 .with_timestamps(mr::test::tally_time);
}

void tally(mr::Pipeline& p, const Options& options) { mr::test::tally(numbers(p, options), options.output); }

void produce(mr::Pipeline& p, const Options& options) {
  numbers(p, options) | mr::Map([](std::int64_t n) {
    return mr::KV{fmt::format("k{}", n % 16), fmt::format("k{}:{}", n % 16, n / 16)};
  }) | mr::KafkaIO::write(options.kafka.cluster, options.output);
}

void mirror(mr::Pipeline& p, const Options& options) {
  p | mr::KafkaIO::read(options.kafka) | mr::KafkaIO::write(options.kafka.cluster, options.output);
}

void windows(mr::Pipeline& p, const Options& options) {
  p | mr::KafkaIO::read(options.kafka) | mr::Map([](const mr::kafka::Record& record) { return record.value.str(); }) |
      mr::WindowInto(mr::FixedWindows(1s)) | mr::TextIO::write(options.output);
}

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const std::map<std::string, void (*)(mr::Pipeline&, const Options&)> trials{
        {"flat", convert<Flat>},    {"nested", convert<Nested>}, {"partition", partition},
        {"to_folders", to_folders}, {"copy_lines", copy_lines},  {"sizes", sizes},
        {"tally", tally},           {"produce", produce},        {"mirror", mirror},
        {"windows", windows},       {"watch_lines", watch_lines}};
    mr::cloud::use_s3(options.s3);
    mr::cloud::use_gcs(options.gcs);
    trials.at(options.trial)(p, options);
  });
}
