#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "millrace/options/flags.h"

namespace millrace {

/// The runners that `--runner` can name.
enum class RunnerKind : std::uint8_t { kEmbedded, kPortable, kFlink, kSpark, kPrism, kDataflow };

/// How a runner gets its workers.
enum class EnvironmentKind : std::uint8_t { kLoopback, kProcess, kExternal, kDocker };

/// The options of every runner but the embedded one.
struct ClusterOptions {
  std::string job_endpoint{};
  std::string flink_master{};  ///< The address of Flink's REST interface, which needs no job server.
  std::string output_jar{};    ///< If set, `Pipeline::run` writes the job there for Flink, and throws `HelpRequested`.
  std::string flink_jars{};    ///< A folder with the jars of Beam's runner for Flink, and our launcher.
  bool detach = false;         ///< The job is left to Flink as soon as it runs.
  std::string environment_type{};  ///< By default docker if there is an image, and otherwise loopback.
  std::string environment_config{};
  bool streaming = false;
  std::optional<std::size_t> parallelism{};
  std::vector<std::string> runner_option{};  ///< Each is "NAME=VALUE".

  std::string project{};
  std::string region{};
  std::string staging_location{};
  std::string sdk_container_image{};

  /// Leaves out any whose name the program has taken for an option of its own.
  void declare(Flags& flags);

  /// Each throws `OptionsError`.
  EnvironmentKind environment() const;
  void validate(RunnerKind runner) const;
};

}  // namespace millrace
