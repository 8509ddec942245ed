// The pipelines that the tests of Kinesis run.
#include <libpq-fe.h>
#include <millrace/kinesis.h>
#include <millrace/millrace.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <thread>

namespace mr = millrace;
using namespace std::chrono_literals;
using mr::kinesis::Record;

namespace {

struct Options {
  mr::kinesis::StreamOptions stream;
  std::string trial;
  std::string output;
  std::string throw_on;
  std::string block_while;
  mr::Duration batch_interval = 100ms;
  bool aggregate_records = false;
  int added_steps = 0;

  void declare(mr::Flags& flags) {
    stream.declare(flags);
    flags.add("trial", trial, "Which pipeline").required();
    flags.add("output", output, "A prefix, a stream or a database");
    flags.add("throw_on", throw_on, "The data on which the handler throws");
    flags.add("block_while", block_while, "A file whose presence blocks the handler");
    flags.add("batch_interval", batch_interval, "Of streams");
    flags.add("aggregate_records", aggregate_records, "Of the sink");
    flags.add("added_steps", added_steps, "How many stateful steps to add that change nothing");
  }
};

void block_while_present(const std::string& file) {
  while (!file.empty() && std::filesystem::exists(file)) std::this_thread::sleep_for(10ms);
}

struct Handler {
  std::string describe(const Record& record) const {
    if (!throw_on.empty() && record.data.text() == throw_on) throw std::invalid_argument("it is poison");
    block_while_present(block_while);
    return fmt::format("{}\t{}\t{}\t{}\t{}\t{}", record.data.text(), record.partition_key, record.shard_id,
                       record.sequence_number, record.sub_sequence_number,
                       record.arrival_time.time_since_epoch().count());
  }

  std::string throw_on;
  std::string block_while;
};

void print_lines(const mr::Rdd<std::string>& lines) {
  lines.foreach (
      [&](const std::string& line) { fmt::print("{}\t{}\n", line, lines.time().time_since_epoch().count()); });
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot print");
}

void lines(mr::Pipeline& p, const Options& options) {
  const mr::StreamingContext ssc(p, options.batch_interval);
  mr::kinesis::create_stream(ssc, options.stream, &Handler::describe, Handler{options.throw_on, options.block_while})
      .foreach_rdd(print_lines);
}

void dead_letters(mr::Pipeline& p, const Options& options) {
  const mr::StreamingContext ssc(p, options.batch_interval);
  const auto handler = std::bind_front(&Handler::describe, Handler{options.throw_on, ""});
  const auto [good, bad] = mr::kinesis::create_stream(ssc, options.stream, handler, mr::kinesis::DeadLetters{});
  good.foreach_rdd(print_lines);
  if (options.output.empty()) return;
  bad.map([](const mr::Failure<Record>& failure) { return failure.element.data.str() + ": " + failure.message; })
      .save_as_text_files(options.output);
}

/// The short form, and handlers of JSON and of optionals, on three streams.
void forms(mr::Pipeline& p, const Options& options) {
  const mr::StreamingContext ssc(p, options.batch_interval);
  const auto other = [&options](const std::string& suffix) {
    mr::kinesis::StreamOptions stream = options.stream;
    stream.app_name += suffix;
    stream.stream_name += suffix;
    return stream;
  };
  const auto raw =
      mr::kinesis::create_stream(ssc, options.stream.stream_name, options.stream.endpoint_url, 100ms,
                                 mr::kinesis::InitialPosition::trim_horizon(), mr::StorageLevel::kMemoryAndDisk2);
  const auto json = mr::kinesis::create_stream(
      ssc, other("-json"), [](const Record& record) { return nlohmann::json::parse(record.data.text()); });
  const auto some = mr::kinesis::create_stream(ssc, other("-some"), [](const Record& record) {
    return record.data.empty() ? std::nullopt : std::optional(record.data.str());
  });
  raw.map(&mr::Bytes::str).union_with(some.drop_empty()).foreach_rdd(print_lines);
  json.foreach_rdd([](const mr::Rdd<nlohmann::json>& events) {
    events.foreach (
        [&](const nlohmann::json& event) { print_lines({events.time(), {event.at("text").get<std::string>()}}); });
  });
}

/// Stores each batch's time in the transaction that stores its records, and skips a batch that is there already.
void database(mr::Pipeline& p, const Options& options) {
  const std::shared_ptr<PGconn> connection(PQconnectdb(options.output.c_str()), PQfinish);
  const auto run = [connection](const char* sql, const std::string& first = "", const std::string& second = "") {
    const std::array values{first.c_str(), second.c_str()};
    const int count = static_cast<int>(!first.empty()) + static_cast<int>(!second.empty());
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(
        PQexecParams(connection.get(), sql, count, nullptr, values.data(), nullptr, nullptr, 0), PQclear);
    if (PQresultStatus(result.get()) != PGRES_COMMAND_OK) throw std::runtime_error(PQerrorMessage(connection.get()));
    return std::string(PQcmdTuples(result.get()));
  };
  const mr::StreamingContext ssc(p, options.batch_interval);
  mr::kinesis::create_stream(ssc, options.stream).foreach_rdd([run](const mr::Rdd<mr::Bytes>& rdd) {
    const std::string time = std::to_string(rdd.time().time_since_epoch().count());
    fmt::print("{} {}\n", time, rdd.count());
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot print");
    run("BEGIN");
    if (run("INSERT INTO batches VALUES ($1) ON CONFLICT DO NOTHING", time) == "1")
      rdd.foreach (
          [&](const mr::Bytes& data) { run("INSERT INTO records (batch, data) VALUES ($1, $2)", time, data.str()); });
    run("COMMIT");
  });
}

void count_in_windows(const mr::PCollection<Record>& records, const Options& options) {
  records | mr::Map(&Record::partition_key) | mr::WindowInto(mr::FixedWindows(1s)) | mr::Count::per_element() |
      mr::Map([](const mr::KV<std::string, std::int64_t>& count, const mr::Window& window) {
        return fmt::format("{} {} {}", window.start.time_since_epoch().count(), count.key, count.value);
      }) |
      mr::TextIO::write(options.output);
}

void windows(mr::Pipeline& p, const Options& options) {
  count_in_windows(p | mr::KinesisIO::read(options.stream), options);
}

void own_times(mr::Pipeline& p, const Options& options) {
  const auto time_of = [](const Record& record) { return mr::Timestamp(mr::Duration(std::stoll(record.data.str()))); };
  count_in_windows(p | mr::KinesisIO::read(options.stream).with_timestamps(time_of, 500ms), options);
}

using Weight = mr::KV<std::string, std::int64_t>;

/// Multiplies each value by its place among those of its key.
struct WeighByPlace {
  struct State {
    mr::ValueState<std::int64_t> seen{"seen"};
  };

  static void process(const Weight& pair, State& state, mr::Output<Weight>& out) {
    out.emit({pair.key, pair.value * ++state.seen.edit()});
  }
};

struct PassOn {
  struct State {
    mr::ValueState<std::string> last{"last"};
  };

  static void process(const Weight& pair, State& state, mr::Output<Weight>& out) {
    state.last.write(pair.key);
    out.emit(pair);
  }
};

/// A record that is lost, repeated or out of order changes all of its key's later sums.
void weights(mr::Pipeline& p, const Options& options) {
  mr::PCollection<Weight> pairs = p | mr::KinesisIO::read(options.stream) | mr::Map([](const Record& record) {
                                    const std::string data = record.data.str();
                                    return Weight{record.partition_key, std::stoll(data.substr(data.find(':') + 1))};
                                  });
  for (int i = 0; i < options.added_steps; ++i) pairs = pairs.apply(fmt::format("Added{}", i), mr::ParDo(PassOn{}));
  pairs | mr::named("Weigh", mr::ParDo(WeighByPlace{})) | mr::WindowInto(mr::FixedWindows(2s)) | mr::Sum::per_key() |
      mr::Map([](const Weight& sum, const mr::Window& window) {
        return fmt::format("{} {} {}", window.start.time_since_epoch().count(), sum.key, sum.value);
      }) |
      mr::TextIO::write(options.output);
}

void bounded(mr::Pipeline& p, const Options& options) {
  p | mr::KinesisIO::read(options.stream) | mr::Map([](const Record& record) { return record.data.str(); }) |
      mr::Distinct() | mr::TextIO::write(options.output);
}

void sizes(mr::Pipeline& p, const Options& options) {
  const mr::StreamingContext ssc(p, options.batch_interval);
  mr::kinesis::create_stream(ssc, options.stream, [file = options.block_while](const Record& record) {
    block_while_present(file);
    return fmt::format("{} {}", record.sequence_number, record.data.size());
  }).foreach_rdd(print_lines);
}

void copy(mr::Pipeline& p, const Options& options) {
  p | mr::KinesisIO::read(options.stream) |
      mr::Map([](const Record& record) { return mr::KV{record.partition_key, record.data}; }) |
      mr::KinesisIO::write({.stream_name = options.output,
                            .endpoint_url = options.stream.endpoint_url,
                            .aggregate_records = options.aggregate_records});
}

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const std::map<std::string, void (*)(mr::Pipeline&, const Options&)> trials{
        {"lines", lines},     {"dead_letters", dead_letters},
        {"forms", forms},     {"database", database},
        {"windows", windows}, {"own_times", own_times},
        {"bounded", bounded}, {"copy", copy},
        {"sizes", sizes},     {"weights", weights}};
    trials.at(options.trial)(p, options);
  });
}
