#pragma once

#include <list>
#include <memory>
#include <string>

#include "beam/expansion/served_files.h"
#include "beam/expansion/served_program.h"
#include "org/apache/beam/model/job_management/v1/beam_expansion_api.grpc.pb.h"

namespace millrace::expansion {

namespace api = org::apache::beam::model::expansion::v1;

/// The option by which a worker is told of its `Use`, and the inverse of how that is written.
inline constexpr const char* kUseOption = "worker_of";
Use read_use_option(const std::string& text);

/// Answers other SDKs' requests to list and expand a catalog's transforms. Each use gets an environment of its own, so
/// that a worker runs one program, as it does in any other job.
class Expander final : public api::ExpansionService::Service {
 public:
  Expander(const Catalog& catalog, PipelineOptions options, ServedFiles& files)
      : catalog_(catalog), options_(std::move(options)), files_(files) {}

  grpc::Status Expand(grpc::ServerContext*, const api::ExpansionRequest* request,
                      api::ExpansionResponse* response) override;
  grpc::Status DiscoverSchemaTransform(grpc::ServerContext*, const api::DiscoverSchemaTransformRequest*,
                                       api::DiscoverSchemaTransformResponse* response) override;

 private:
  /// With loopback workers, the environment runs them on this process's threads, and so must outlive the caller's job.
  struct Hosted {
    explicit Hosted(portable::Program built) : program(std::move(built)), environment(program) {}

    portable::Program program;
    submit::Environment environment;
  };

  api::ExpansionResponse expand(const api::ExpansionRequest& request);
  PipelineOptions options_for(const Use& use) const;

  const Catalog& catalog_;
  PipelineOptions options_;
  ServedFiles& files_;
  detail::Mutex mutex_;
  std::list<std::unique_ptr<Hosted>> hosted_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::expansion
