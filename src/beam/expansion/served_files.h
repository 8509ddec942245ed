#pragma once

#include <map>
#include <string>

#include "beam/submit/environment.h"
#include "millrace/base/mutex.h"
#include "org/apache/beam/model/job_management/v1/beam_artifact_api.grpc.pb.h"

namespace millrace::expansion {

/// Gives callers the files that our workers need, which they then stage with their jobs. It serves only what it was
/// given, whatever path a request names.
class ServedFiles final : public job_api::ArtifactRetrievalService::Service {
 public:
  /// Copies those of the files that the environment declares, and gives it the paths that they are now served by.
  void add(const submit::Artifacts& files, model::Environment& environment);

  grpc::Status ResolveArtifacts(grpc::ServerContext*, const job_api::ResolveArtifactsRequest* request,
                                job_api::ResolveArtifactsResponse* response) override;
  grpc::Status GetArtifact(grpc::ServerContext*, const job_api::GetArtifactRequest* request,
                           grpc::ServerWriter<job_api::GetArtifactResponse>* writer) override;

 private:
  const std::string* find(const model::ArtifactInformation& artifact) const;

  mutable detail::Mutex mutex_;
  std::map<std::string, std::string> files_ MILLRACE_GUARDED_BY(mutex_);  // None is ever changed or removed.
};

}  // namespace millrace::expansion
