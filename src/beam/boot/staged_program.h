#pragma once

#include <google/protobuf/struct.pb.h>

#include <filesystem>
#include <map>
#include <string>

#include "beam/portable/beam.h"
#include "beam/portable/launch.h"
#include "beam/portable/worker_pool.h"

namespace millrace::boot {

/// What a job has staged with its runner. Failures throw.
class StagedProgram {
 public:
  /// Asks the runner, and completes `address` with what it says.
  explicit StagedProgram(portable::WorkerAddress& address);

  portable::Launch launch() const;

  /// The job's options, as the runner has them.
  const google::protobuf::Struct& options() const { return options_; }

  /// Returns a folder with the executable and its libraries, which are fetched once for each user of a machine.
  std::filesystem::path install(const portable::Launch& launch) const;

 private:
  std::string fetch(const std::string& name) const;

  const portable::WorkerAddress& address_;
  google::protobuf::Struct options_;
  std::map<std::string, model::ArtifactInformation> artifacts_;
};

}  // namespace millrace::boot
