#pragma once

#include <google/protobuf/struct.pb.h>

#include <string>

#include "beam/portable/beam.h"
#include "beam/submit/environment.h"

namespace millrace::flink {

/// What the launcher finds in a jar.
struct JarContents {
  model::Pipeline pipeline;
  google::protobuf::Struct options;
  google::protobuf::Struct deployment;  ///< It is empty if the job takes no checkpoints.
  submit::Artifacts artifacts;
};

/// Returns a jar that needs only Flink. `jars` is the folder of the launcher and of Beam's runner. Throws
/// `OptionsError` if they are not there.
std::string make_jar(JarContents contents, const std::string& jars);

}  // namespace millrace::flink
