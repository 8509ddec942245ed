// Keeps a total for each key of lines such as "k3:17", and writes "k3:17=153" for each. A line that is lost, repeated
// or out of order makes all the later totals of its key wrong.
#include <millrace/kafka.h>
#include <millrace/kinesis.h>
#include <millrace/millrace.h>

#include <string>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

using Pair = mr::KV<std::string, std::int64_t>;

struct Options {
  std::string input;
  std::string output;
  std::string step = "Total";
  bool is_faulty = false;
  bool is_batch = false;
  mr::kafka::ReadOptions kafka{.topics = {"none"}};
  std::string output_topic;
  std::string stream;
  std::string output_stream;
  std::string app_name;
  std::string endpoint_url;

  void declare(mr::Flags& flags) {
    flags.add("input", input, "A pattern to watch");
    flags.add("output", output, "A prefix");
    flags.add("step", step, "The name of the step that keeps the totals");
    flags.add("faulty", is_faulty, "Spoil the totals, in the state too");
    flags.add("batch", is_batch, "Count for ever, as a batch job");
    flags.add("brokers", kafka.cluster.brokers, "Of Kafka, to read from it");
    flags.add("topic", kafka.topics, "To read");
    flags.add("group", kafka.group, "For the offsets");
    flags.add("output_topic", output_topic, "To write, exactly once");
    flags.add("stream", stream, "Of Kinesis, to read");
    flags.add("output_stream", output_stream, "To write");
    flags.add("app_name", app_name, "Of the lease table");
    flags.add("endpoint_url", endpoint_url, "Of Kinesis and DynamoDB");
  }
};

struct AddUp {
  struct State {
    mr::ValueState<std::int64_t> total{"total"};
  };

  void process(const Pair& pair, State& state, mr::Output<mr::KV<std::string, std::string>>& out) const {
    std::int64_t& total = state.total.edit();
    total += pair.value + (is_faulty ? 1'000'000 : 0);
    out.emit({pair.key, fmt::format("{}:{}={}", pair.key, pair.value, total)});
  }

  bool is_faulty;
};

mr::PCollection<std::string> read_lines(mr::Pipeline& p, const Options& options) {
  if (options.is_batch)
    return p | mr::GenerateSequence(0, INT64_MAX) | mr::Map([](std::int64_t) { return std::string("k:0"); });
  if (!options.kafka.cluster.brokers.empty()) {
    return p | mr::KafkaIO::read(options.kafka) |
           mr::Map([](const mr::kafka::Record& record) { return record.value.str(); });
  }
  if (options.stream.empty()) return p | mr::TextIO::read(options.input).watch_for_new_files({.interval = 10ms});
  mr::kinesis::StreamOptions stream{.app_name = options.app_name, .stream_name = options.stream};
  stream.endpoint_url = options.endpoint_url;
  stream.initial_position = mr::kinesis::InitialPosition::trim_horizon();
  stream.poll_interval = 50ms;
  stream.failover_time = 2s;
  return p | mr::KinesisIO::read(stream) | mr::Map([](const mr::kinesis::Record& record) { return record.data.str(); });
}

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const auto parse = [](const std::string& line) {
      const std::size_t colon = line.find(':');
      return Pair{line.substr(0, colon), std::stoll(line.substr(colon + 1))};
    };
    const auto totals =
        read_lines(p, options) | mr::Map(parse) | mr::named(options.step, mr::ParDo(AddUp{options.is_faulty}));
    if (!options.output_topic.empty())
      totals | mr::named("WriteTopic", mr::KafkaIO::write(options.kafka.cluster, options.output_topic).exactly_once());
    if (!options.output_stream.empty())
      totals | mr::KinesisIO::write({.stream_name = options.output_stream, .endpoint_url = options.endpoint_url});
    if (options.output.empty()) return;
    totals | mr::Values() | mr::WindowInto().triggering(mr::Repeatedly(mr::AfterProcessingTime(10ms))).discarding() |
        mr::named("WriteFiles", mr::TextIO::write(options.output));
  });
}
