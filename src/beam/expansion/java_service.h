#pragma once

#include <memory>
#include <optional>
#include <string>

#include "beam/portable/subprocess.h"
#include "org/apache/beam/model/job_management/v1/beam_expansion_api.grpc.pb.h"

namespace millrace::expansion {

namespace api = org::apache::beam::model::expansion::v1;

/// An expansion service of Beam's Java SDK, which runs for as long as this object lives, and answers only it. Failures
/// throw `std::runtime_error`.
class JavaService {
 public:
  explicit JavaService(const std::string& class_path);

  /// Returns what the transform of that name takes and gives.
  api::SchemaTransformConfig describe(const std::string& identifier) const;

  api::ExpansionResponse expand(const api::ExpansionRequest& request) const;

 private:
  std::unique_ptr<grpc::ClientContext> context() const;

  std::string token_;
  std::optional<portable::Subprocess> process_;
  std::unique_ptr<api::ExpansionService::Stub> stub_;
};

}  // namespace millrace::expansion
