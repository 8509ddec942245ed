#pragma once

#include <google/protobuf/struct.pb.h>

#include <string>
#include <vector>

#include "beam/portable/program.h"

namespace millrace::submit {

/// The runner's own options: our defaults for it, then the user's. Throws `OptionsError`.
google::protobuf::Struct job_options(const portable::Program& program);

/// The names given with `--runner_option`, as Beam spells them.
std::vector<std::string> passed_option_names(const ClusterOptions& options);

}  // namespace millrace::submit
