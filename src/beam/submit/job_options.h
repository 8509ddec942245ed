#pragma once

#include <google/protobuf/struct.pb.h>

#include <string>
#include <vector>

#include "beam/portable/program.h"

namespace millrace::submit {

/// The job's name on its runner, which ends with `tag`. It has only what Dataflow allows.
std::string job_name(const PipelineOptions& options, const std::string& tag);

/// The runner's own options: our defaults for it, then the user's. Throws `OptionsError`.
google::protobuf::Struct job_options(const portable::Program& program, const std::string& job);

/// The names given with `--runner_option`, as Beam spells them.
std::vector<std::string> passed_option_names(const ClusterOptions& options);

}  // namespace millrace::submit
