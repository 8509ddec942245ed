// Writes to a topic exactly once: numbers, or the records of the topics that are named.
#include <millrace/kafka.h>
#include <millrace/millrace.h>

#include <string>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  mr::kafka::ReadOptions kafka{.topics = {"none"}};
  mr::kafka::ExactlyOnceOptions exactly_once;
  std::string output_topic;
  std::int64_t count = 0;
  std::int64_t rate = 1'000'000'000;
  bool is_bounded = false;
  std::int64_t large_at = -1;
  std::size_t large_bytes = 2'000'000;

  void declare(mr::Flags& flags) {
    kafka.declare(flags);
    exactly_once.declare(flags);
    flags.add("output_topic", output_topic, "Where to write").required();
    flags.add("count", count, "Of numbers, if any");
    flags.add("rate", rate, "Of numbers, in a second");
    flags.add("bounded", is_bounded, "Make the numbers as a batch job does, in no order");
    flags.add("large_at", large_at, "The number whose value is padded with spaces");
    flags.add("large_bytes", large_bytes, "The size of that value");
  }
};

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const auto sink =
        mr::KafkaIO::write(options.kafka.cluster, options.output_topic).exactly_once(options.exactly_once);
    if (options.count == 0) {
      p | mr::KafkaIO::read(options.kafka) | sink;
      return;
    }
    const auto to_pair = [options](std::int64_t number) {
      std::string value = std::to_string(number);
      if (number == options.large_at) value.resize(options.large_bytes, ' ');
      return mr::KV{std::to_string(number % 16), value};
    };
    const auto stream = mr::GenerateSequence::from(0).to(options.count).with_rate(options.rate / 100, 10ms);
    (options.is_bounded ? p | mr::GenerateSequence(0, options.count) : p | stream) | mr::Map(to_pair) | sink;
  });
}
