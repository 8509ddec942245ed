// Copies a topic to another or to files, logging in with tokens if it is told to.
#include <millrace/millrace.h>
#include <millrace/msk.h>

#include <fstream>
#include <stdexcept>
#include <string>

namespace mr = millrace;

namespace {

struct Options {
  mr::kafka::ReadOptions kafka;
  mr::msk::IamOptions iam;
  bool uses_iam = false;
  std::string iam_brokers;
  std::string token_file;
  mr::Duration token_life{60'000};
  std::string output_topic;

  void declare(mr::Flags& flags) {
    kafka.declare(flags);
    iam.credentials.declare(flags);
    flags.add("iam", uses_iam, "Log in as to Amazon MSK");
    flags.add("iam_brokers", iam_brokers, "Sign as if for these brokers, which are never contacted");
    flags.add("region", iam.region, "Of the cluster");
    flags.add("token_file", token_file, "Log in with the word that this file has at the time");
    flags.add("token_life", token_life, "Of such a token");
    flags.add("output_topic", output_topic, "Without one, values go to files");
  }
};

mr::kafka::Token read_token(const std::string& path, mr::Duration life) {
  mr::kafka::Token token{.expires_at = mr::system_time() + life, .extensions = {{"logicalCluster", "lkc-1"}}};
  if (!(std::ifstream(path) >> token.value)) throw std::runtime_error("the vault is sealed");
  return token;
}

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    mr::kafka::ReadOptions kafka = options.kafka;
    if (options.uses_iam) kafka.cluster = mr::msk::with_iam(kafka.cluster, options.iam);
    if (!options.iam_brokers.empty())
      kafka.cluster.get_token = mr::msk::with_iam({options.iam_brokers}, options.iam).get_token;
    if (!options.token_file.empty())
      kafka.cluster.get_token = [path = options.token_file, life = options.token_life] {
        return read_token(path, life);
      };

    const auto records = p | mr::KafkaIO::read(kafka);
    if (options.output_topic.empty()) {
      records | mr::Map([](const mr::kafka::Record& record) { return record.value.str(); }) |
          mr::WindowInto(mr::FixedWindows(std::chrono::seconds(1))) | mr::TextIO::write("out/x");
    } else {
      records | mr::KafkaIO::write(kafka.cluster, options.output_topic);
    }
  });
}
