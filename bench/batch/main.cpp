// Runs one of the jobs that are linked into this program.
#include <map>
#include <string>

#include "job.h"

namespace batch {
namespace {

struct Options {
  std::string job;
  Paths paths;

  void declare(mr::Flags& flags) {
    flags.add("job", job, "The job's name").required();
    flags.add("data", paths.data, "Folder of the input tables").required();
    flags.add("output", paths.output, "Output path prefix").required();
  }
};

// Other files' constants add to this before main starts, so it is made on first use.
std::map<std::string, BuildJob>& jobs() {
  static std::map<std::string, BuildJob> by_name;
  return by_name;
}

void build(mr::Pipeline& p, const Options& options) {
  const auto found = jobs().find(options.job);
  if (found == jobs().end()) {
    std::string message = "--job takes one of:";
    for (const auto& job : jobs()) message += " " + job.first;
    throw mr::OptionsError(message);
  }
  found->second(p, options.paths);
}

}  // namespace

Job::Job(const std::string& name, BuildJob build) { jobs().emplace(name, build); }

}  // namespace batch

int main(int argc, char** argv) { return mr::run_main<batch::Options>(argc, argv, batch::build); }
