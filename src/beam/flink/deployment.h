#pragma once

#include <google/protobuf/struct.pb.h>

#include <string>

#include "beam/portable/program.h"
#include "beam/submit/translate.h"
#include "runner/resume_report.h"

namespace millrace::flink {

/// One submission of a stream that takes checkpoints, and how it goes on from the one before.
struct Deployment {
  submit::Continuity continuity;
  std::string restore_from{};  ///< The folder of a checkpoint or a savepoint. It is empty for a job that starts anew.

  /// The launcher puts this into every checkpoint. docs/checkpoint-format.md has its fields.
  google::protobuf::Struct description{};
};

/// Decides by the embedded engine's rules what state the job takes up, and throws if it cannot. It changes nothing.
Deployment plan_deployment(const portable::Program& program);

/// What the workers of the deployment that took a savepoint were told.
CheckpointInfo run_that_took(const std::string& savepoint);

/// Says what a deployment from the state that `--check_resume` names would do.
runner::ResumeReport check_deployment(const portable::Program& program);

}  // namespace millrace::flink
