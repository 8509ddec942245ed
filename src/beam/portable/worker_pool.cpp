#include "beam/portable/worker_pool.h"

#include <grpcpp/server_builder.h>

#include <stdexcept>
#include <utility>

#include "beam/portable/beam.h"
#include "beam/portable/rpc.h"
#include "beam/portable/threads.h"
#include "org/apache/beam/model/fn_execution/v1/beam_fn_api.grpc.pb.h"

namespace millrace::portable {

class WorkerPool::Service final : public fn_api::BeamFnExternalWorkerPool::Service {
 public:
  Service(const std::string& address, std::string token, std::function<void(const WorkerAddress&)> run)
      : token_(std::move(token)), run_(std::move(run)) {
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port_);
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    if (!server_) throw std::runtime_error("cannot listen on " + address);
  }
  ~Service() override { server_->Shutdown(std::chrono::system_clock::now()); }

  int port() const { return port_; }

  grpc::Status StartWorker(grpc::ServerContext*, const fn_api::StartWorkerRequest* request,
                           fn_api::StartWorkerResponse* response) override {
    const auto token = request->params().find(kTokenParameter);
    if (!token_.empty() && (token == request->params().end() || token->second != token_)) {
      response->set_error("this worker pool belongs to another job");
      return grpc::Status::OK;
    }
    const WorkerAddress address{request->worker_id(), request->provision_endpoint().url(),
                                request->control_endpoint().url(), request->logging_endpoint().url(),
                                request->artifact_endpoint().url()};
    // Otherwise the runner would wait for ever for a worker that cannot find it. A busy JVM may stall for seconds.
    constexpr std::chrono::seconds kConnectTimeout{60};
    if (!open_channel(address.control)->WaitForConnected(std::chrono::system_clock::now() + kConnectTimeout)) {
      response->set_error("a worker cannot start: the pool cannot reach the runner at " + address.control +
                          "; it must share the runner's network");
      return grpc::Status::OK;
    }
    workers_.start([this, address] { run_(address); });
    return grpc::Status::OK;
  }

  /// Each of Flink's task managers numbers its workers alike, so the id names no one. A worker ends when its runner
  /// hangs up.
  grpc::Status StopWorker(grpc::ServerContext*, const fn_api::StopWorkerRequest*,
                          fn_api::StopWorkerResponse*) override {
    return grpc::Status::OK;
  }

 private:
  std::string token_;
  std::function<void(const WorkerAddress&)> run_;
  Threads workers_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

WorkerPool::WorkerPool(const std::string& address, std::string token, std::function<void(const WorkerAddress&)> run)
    : service_(std::make_unique<Service>(address, std::move(token), std::move(run))) {}

WorkerPool::~WorkerPool() = default;

int WorkerPool::port() const { return service_->port(); }

}  // namespace millrace::portable
