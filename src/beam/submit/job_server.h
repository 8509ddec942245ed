#pragma once

#include <google/protobuf/struct.pb.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "beam/portable/beam.h"
#include "beam/submit/environment.h"
#include "millrace/metrics/metrics.h"
#include "millrace/runner/job_state.h"

namespace grpc {
class Channel;
}

namespace millrace::submit {

/// A client of Beam's Job API. Thread-safe. A call that fails throws `std::runtime_error`.
class JobServer {
 public:
  /// Throws, with the likely cause, unless a job server answers there.
  explicit JobServer(std::string endpoint);

  /// Throws `OptionsError` for a name that the server does not list among its options.
  void require_options(const std::vector<std::string>& names) const;

  /// Stages the artifacts, starts the job and returns its id.
  std::string submit(model::Pipeline pipeline, const google::protobuf::Struct& options,
                     const Artifacts& artifacts) const;

  struct Ending {
    JobState state = JobState::kRunning;  ///< Still that, if it was told to stop watching.
    std::string last_error{};
    std::string all_messages{};
  };

  /// Logs the job's messages until it ends.
  Ending watch(const std::string& job, const std::stop_token& stop) const;

  MetricResults metrics(const std::string& job) const;
  void cancel(const std::string& job) const;
  void drain(const std::string& job) const;

 private:
  void stage(const std::string& endpoint, const std::string& token, const Artifacts& artifacts) const;

  std::string endpoint_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace millrace::submit
