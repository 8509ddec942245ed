// The job that kill_campaign kills. Through the scheme "fatal", it can also kill itself within a file operation.
#include <millrace/fs/file_system.h>

#include <atomic>
#include <csignal>

#include "../support/forwarding_file_system.h"
#include "../support/tally_job.h"

namespace mr = millrace;

namespace {

struct Options {
  std::string output;
  std::int64_t numbers = 0;
  bool bounded = false;
  std::string die_in;
  int die_after = 0;

  void declare(mr::Flags& flags) {
    flags.add("output", output, "Output path prefix").required();
    flags.add("numbers", numbers, "How many to read").required();
    flags.add("bounded", bounded, "Run as a batch job");
    flags.add("die_in", die_in, "Send ourselves SIGKILL after a file operation whose description contains this");
    flags.add("die_after", die_after, "But let this many such pass first");
  }
};

void build(mr::Pipeline& p, const Options& options) {
  const auto left = std::make_shared<std::atomic<int>>(options.die_after);
  mr::register_file_system("fatal",
                           std::make_shared<mr::test::ForwardingFileSystem>(
                               "fatal", [left, die_in = options.die_in](const std::string& done) {
                                 if (!die_in.empty() && done.find(die_in) != std::string::npos && (*left)-- == 0)
                                   std::raise(SIGKILL);
                               }));
  const auto numbers =
      options.bounded ? p | mr::GenerateSequence(0, options.numbers) | mr::WithTimestamps(mr::test::tally_time)
                      : p | mr::GenerateSequence::from(0).to(options.numbers).with_timestamps(mr::test::tally_time);
  mr::test::tally(numbers, options.output);
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
