#include "beam/submit/failure.h"

#include <fmt/format.h>

#include <optional>
#include <string_view>

#include "beam/portable/error_text.h"

namespace millrace::submit {
namespace {

bool contains(const std::string& said, std::string_view text) { return said.find(text) != std::string::npos; }

/// What follows the last `start`, up to the end of its line.
std::optional<std::string> rest_of_line(const std::string& said, std::string_view start) {
  const std::size_t at = said.rfind(start);
  if (at == std::string::npos) return std::nullopt;
  const std::size_t begin = at + start.size();
  return said.substr(begin, said.find('\n', begin) - begin);
}

bool lacks_boot(const std::string& said) { return contains(said, "Cannot run program"); }
bool lacks_pool(const std::string& said) {
  return contains(said, "ExternalEnvironmentFactory") || contains(said, "StartWorker");
}

std::string hint_for(const std::string& said, const ClusterOptions& options) {
  if (lacks_boot(said)) {
    return fmt::format("a worker cannot start: each of the runner's machines needs {}. ",
                       options.environment_config.empty() ? "millrace_boot on its PATH" : options.environment_config);
  }
  if (lacks_pool(said))
    return "a worker cannot start: the runner cannot reach the worker pool, which for loopback must be on its "
           "machine. ";
  if (contains(said, "client cancelled") || contains(said, "worker disconnected") ||
      contains(said, "Runner closed connection") || contains(said, "call already cancelled"))
    return "a worker crashed or was killed; its standard error is in the runner's log. ";
  if (contains(said, "NoResourceAvailableException")) return "the cluster has too few free slots for --parallelism. ";
  return "";
}

}  // namespace

PipelineError explain_failure(const portable::Program& program, const std::string& said, std::string summary) {
  if (std::optional<PipelineError> error = portable::find_error(said)) return *error;
  const PipelineOptions& options = program.options();
  if (const std::optional<std::string> refusal = rest_of_line(said, "millrace.flink.Refusal: "))
    return PipelineError({.cause = options.redact(*refusal)});
  if (summary.empty()) summary = root_cause(said);
  return PipelineError({.cause = options.redact(fmt::format("the job failed on {}: {}{}", program.target().name(),
                                                            hint_for(said, options.cluster), summary))});
}

std::string root_cause(const std::string& trace) {
  return rest_of_line(trace, "\nCaused by: ").value_or(trace.substr(0, trace.find('\n')));
}

bool is_own_fault(const std::string& said) {
  return portable::find_error(said).has_value() || lacks_boot(said) || lacks_pool(said);
}

}  // namespace millrace::submit
