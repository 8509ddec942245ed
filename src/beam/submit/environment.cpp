#include "beam/submit/environment.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "base/environment.h"
#include "base/process_name.h"
#include "beam/harness/worker.h"
#include "beam/portable/launch.h"
#include "beam/portable/rpc.h"
#include "beam/portable/staged_file.h"
#include "millrace/base/log.h"
#include "millrace/coders/compare.h"

namespace millrace::submit {
namespace {

std::string find_command(const std::string& command) {
  const std::string path = command.find('/') == std::string::npos ? detail::environment_variable("PATH") : "";
  for (const std::string_view folder : absl::StrSplit(path, ':')) {
    const std::filesystem::path file = std::filesystem::absolute(std::filesystem::path(folder) / command);
    if (::access(file.c_str(), X_OK) == 0) return file;
  }
  throw std::runtime_error(fmt::format(
      "a worker cannot start: there is no program {}; give the path of millrace_boot in --environment_config",
      command));
}

}  // namespace

Environment::Environment(const portable::Program& program) {
  const ClusterOptions& options = program.options().cluster;
  for (const char* coder : {"bytes", "varint", "double", "kv", "iterable", "length_prefix", "global_window",
                            "interval_window", "windowed_value", "timer", "string_utf8", "bool", "row"}) {
    proto_.add_capabilities(fmt::format("beam:coder:{}:v1", coder));
  }
  for (const char* protocol : {"progress_reporting", "multi_core_bundle_processing", "state_caching"})
    proto_.add_capabilities(fmt::format("beam:protocol:{}:v1", protocol));
  proto_.add_capabilities("beam:transform:sdf_truncate_sized_restrictions:v1");

  const std::string& config = options.environment_config;
  switch (options.environment()) {
    case EnvironmentKind::kLoopback:
      start_pool(program);
      return;
    case EnvironmentKind::kExternal:
      set_pool(config, "");
      break;
    case EnvironmentKind::kProcess: {
      model::ProcessPayload payload;
      payload.set_command(config.empty() ? "millrace_boot" : config);
      // Prism only logs that it cannot start a command, and then waits for ever.
      if (program.target().runner == RunnerKind::kPrism && portable::is_loopback(options.job_endpoint))
        payload.set_command(find_command(payload.command()));
      proto_.set_urn("beam:env:process:v1");
      proto_.set_payload(payload.SerializeAsString());
      break;
    }
    case EnvironmentKind::kDocker: {
      model::DockerPayload payload;
      payload.set_container_image(config.empty() ? options.sdk_container_image : config);
      proto_.set_urn("beam:env:docker:v1");
      proto_.set_payload(payload.SerializeAsString());
      break;
    }
  }
  add_artifacts(program.options());
}

void Environment::start_pool(const portable::Program& program) {
  // Without it, any user of this machine could have our steps run on data of their choosing.
  const std::string token = detail::random_token() + detail::random_token();
  pool_.emplace("127.0.0.1:0", token, [&program, stop = stop_.get_token()](const portable::WorkerAddress& address) {
    try {
      harness::run_worker(program, address, stop);
    } catch (...) {
      log(LogLevel::kError, "a worker cannot run: " + detail::current_exception_message());
    }
  });
  set_pool(fmt::format("127.0.0.1:{}", pool_->port()), token);
}

void Environment::set_pool(const std::string& endpoint, const std::string& token) {
  model::ExternalPayload payload;
  payload.mutable_endpoint()->set_url(endpoint);
  if (!token.empty()) (*payload.mutable_params())[portable::WorkerPool::kTokenParameter] = token;
  proto_.set_urn("beam:env:external:v1");
  proto_.set_payload(payload.SerializeAsString());
}

void Environment::add_artifacts(const PipelineOptions& options) {
  artifacts_[portable::kStagedExecutable] = portable::read_file(portable::kOwnExecutable);
  for (const std::filesystem::path& library : portable::own_libraries())
    artifacts_[library.filename()] = portable::read_file(library);
  for (const auto& [name, plugin] : portable::own_plugins()) artifacts_[name] = portable::read_file(plugin);
  portable::Launch launch{options.resolved_arguments, std::filesystem::current_path()};
  for (const auto& [name, contents] : artifacts_) launch.files[name] = detail::hash_bytes(contents);
  artifacts_[portable::kStagedLaunch] = detail::encoded(launch).bytes();

  for (const auto& [name, contents] : artifacts_) portable::declare_staged_file(proto_, name, name);
}

}  // namespace millrace::submit
