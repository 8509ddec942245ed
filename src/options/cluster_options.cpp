#include "millrace/options/cluster_options.h"

#include <fmt/format.h>

#include "options/flag_name.h"

namespace millrace {

void ClusterOptions::declare(Flags& flags) {
  flags.add_unless_taken("job_endpoint", job_endpoint, "HOST:PORT of the runner's job server");
  flags.add_unless_taken("flink_master", flink_master, "The URL of Flink's REST interface, which needs no job server");
  flags.add_unless_taken("output_jar", output_jar, "Run nothing, and write a jar there for flink run");
  flags.add_unless_taken("flink_jars", flink_jars, "The folder with Beam's runner for Flink, and its launcher");
  flags.add_unless_taken("detach", detach, "End as soon as Flink runs the job; the same command attaches again");
  flags.add_unless_taken("environment_type", environment_type,
                         "Where workers run: loopback, process, external or docker");
  flags.add_unless_taken("environment_config", environment_config,
                         "Their millrace_boot, their pool's HOST:PORT, or their image");
  flags.add_unless_taken("streaming", streaming, "Use the runner's streaming mode even if the input is bounded");
  flags.add_unless_taken("parallelism", parallelism, "How many of the runner's slots each step uses");
  flags.add_unless_taken("runner_option", runner_option, "NAME=VALUE: any other option of the runner");
  flags.add_unless_taken("project", project, "Dataflow's Google Cloud project");
  flags.add_unless_taken("region", region, "Dataflow's region");
  flags.add_unless_taken("staging_location", staging_location, "Dataflow's gs:// folder for the program");
  flags.add_unless_taken("sdk_container_image", sdk_container_image, "The image that has millrace_boot");
}

EnvironmentKind ClusterOptions::environment() const {
  const std::string name = detail::lower_case(environment_type);
  if (name == "docker" || (name.empty() && !sdk_container_image.empty())) return EnvironmentKind::kDocker;
  // A job that is given to Flink itself is meant to outlive this process.
  if (name.empty())
    return flink_master.empty() && output_jar.empty() ? EnvironmentKind::kLoopback : EnvironmentKind::kProcess;
  if (name == "loopback") return EnvironmentKind::kLoopback;
  if (name == "process") return EnvironmentKind::kProcess;
  if (name == "external") return EnvironmentKind::kExternal;
  throw OptionsError(
      fmt::format("--environment_type must be loopback, process, external or docker, not {:?}", environment_type));
}

void ClusterOptions::validate(RunnerKind runner) const {
  const EnvironmentKind kind = environment();
  if (runner == RunnerKind::kDataflow) {
    if (kind != EnvironmentKind::kDocker)
      throw OptionsError("Dataflow runs only containers: give --sdk_container_image");
  }
  const int ways = static_cast<int>(!job_endpoint.empty()) + static_cast<int>(!flink_master.empty()) +
                   static_cast<int>(!output_jar.empty());
  if (ways > 1) throw OptionsError("give only one of --flink_master, --output_jar and --job_endpoint");
  if (ways == 1 && job_endpoint.empty() && runner != RunnerKind::kFlink)
    throw OptionsError("--flink_master and --output_jar need --runner=flink");
  if (kind == EnvironmentKind::kLoopback && (detach || !output_jar.empty()))
    throw OptionsError("loopback workers end with this process; give another --environment_type");
  if (flink_master.find('@') != std::string::npos)
    throw OptionsError("--flink_master cannot have a password, since the job's workers are given its options");
  if (job_endpoint.find('/') != std::string::npos ||
      (!job_endpoint.empty() && job_endpoint.find(':') == std::string::npos))
    throw OptionsError("--job_endpoint must be HOST:PORT, such as localhost:8099");
  if (kind == EnvironmentKind::kExternal && environment_config.empty())
    throw OptionsError("--environment_type=external needs the pool's HOST:PORT in --environment_config");
  if (kind == EnvironmentKind::kDocker && environment_config.empty() && sdk_container_image.empty())
    throw OptionsError("--environment_type=docker needs --sdk_container_image");
  if (kind == EnvironmentKind::kLoopback && !environment_config.empty())
    throw OptionsError("--environment_config needs an --environment_type other than loopback");
  if (parallelism == 0) throw OptionsError("--parallelism must be at least 1");
  for (const std::string& option : runner_option) {
    if (option.find('=') == std::string::npos) throw OptionsError("--runner_option must be NAME=VALUE");
  }
}

}  // namespace millrace
