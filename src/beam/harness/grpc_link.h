#pragma once

#include <map>
#include <memory>
#include <string>

#include "beam/harness/inbox.h"
#include "beam/harness/runner_link.h"
#include "millrace/base/mutex.h"

namespace millrace::harness {

/// A worker's data and state streams, each opened when it is first needed.
class GrpcLink final : public RunnerLink {
 public:
  explicit GrpcLink(std::string worker_id);
  ~GrpcLink() override;

  void listen(const std::string& endpoint) override;
  Chunk receive(const std::string& instruction) override;
  void abandon(const std::string& instruction) override;
  void send(const std::string& endpoint, const fn_api::Elements& elements) override;
  std::future<fn_api::StateResponse> request(const std::string& endpoint, fn_api::StateRequest request) override;
  fn_api::StateResponse await(std::future<fn_api::StateResponse> reply) override;
  void close() override;

 private:
  class DataStream;
  class StateStream;

  DataStream& data_stream(const std::string& endpoint);
  StateStream& state_stream(const std::string& endpoint);

  template <class Kind>
  Kind& open(std::map<std::string, std::unique_ptr<Kind>>& streams, const std::string& endpoint)
      MILLRACE_REQUIRES(mutex_);

  std::string worker_id_;
  Inbox inbox_;
  detail::Mutex mutex_;
  bool closed_ MILLRACE_GUARDED_BY(mutex_) = false;
  std::map<std::string, std::unique_ptr<DataStream>> data_ MILLRACE_GUARDED_BY(mutex_);
  std::map<std::string, std::unique_ptr<StateStream>> state_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::harness
