#pragma once

#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include "beam/portable/beam.h"
#include "beam/portable/program.h"
#include "beam/portable/worker_pool.h"

namespace millrace::submit {

/// The files that a job stages, by name.
using Artifacts = std::map<std::string, std::string>;

/// How the runner gets this job's workers. For loopback, it is also the pool that runs them, on this process's threads.
class Environment {
 public:
  explicit Environment(const portable::Program& program);
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment() { stop_.request_stop(); }

  const model::Environment& proto() const { return proto_; }
  Artifacts take_artifacts() { return std::move(artifacts_); }

 private:
  void start_pool(const portable::Program& program);
  void set_pool(const std::string& endpoint, const std::string& token);
  void add_artifacts(const PipelineOptions& options);

  model::Environment proto_;
  Artifacts artifacts_;
  std::stop_source stop_;
  std::optional<portable::WorkerPool> pool_;
};

}  // namespace millrace::submit
