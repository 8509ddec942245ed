#pragma once

#include <functional>
#include <memory>
#include <string>

namespace millrace::portable {

/// Where a worker finds its runner.
struct WorkerAddress {
  std::string id{};
  std::string provision{};
  std::string control{};
  std::string logging{};
  std::string artifacts{};
};

/// Beam's external worker pool: a server that starts a worker whenever a runner asks.
class WorkerPool {
 public:
  static constexpr const char* kTokenParameter = "token";

  /// `run` is a worker's whole life, on a thread of its own; it must not throw. If `token` is not empty, only a
  /// request that has it starts one. Throws if `address` cannot be bound.
  WorkerPool(const std::string& address, std::string token, std::function<void(const WorkerAddress&)> run);

  /// Waits for the workers.
  ~WorkerPool();

  int port() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace millrace::portable
