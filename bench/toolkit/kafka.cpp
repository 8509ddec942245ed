// Writes keyed records of 100 bytes to a topic, by the plain sink or exactly once.
#include <millrace/kafka.h>
#include <millrace/millrace.h>

#include <cstdint>
#include <string>

namespace mr = millrace;

namespace {

struct Options {
  mr::kafka::Cluster cluster;
  mr::kafka::ExactlyOnceOptions transactions;
  std::string topic;
  std::int64_t count = 0;
  bool exactly_once = false;
  bool streams = false;

  void declare(mr::Flags& flags) {
    cluster.declare(flags);
    transactions.declare(flags);
    flags.add("topic", topic, "Where to write").required();
    flags.add("count", count, "Of records").required();
    flags.add("exactly_once", exactly_once, "Otherwise, at least once");
    flags.add("streams", streams, "Run as a stream that has all of the records as its backlog");
  }
};

mr::KV<std::string, std::string> to_record(std::int64_t number) {
  std::string value = std::to_string(number);
  value.resize(100, '.');
  return {std::to_string(number % 10'000), std::move(value)};
}

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    const auto numbers = options.streams ? p | mr::GenerateSequence::from(0).to(options.count)
                                         : p | mr::GenerateSequence(0, options.count);
    const mr::KafkaIO::Write plain = mr::KafkaIO::write(options.cluster, options.topic);
    numbers | mr::Map(to_record) | (options.exactly_once ? plain.exactly_once(options.transactions) : plain);
  });
}
