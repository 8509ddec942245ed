#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <thread>

namespace millrace::submit {

/// Beam Python's job service for Dataflow, as a child process that listens on loopback.
class DataflowService {
 public:
  /// Throws if it does not start.
  DataflowService();

  const std::string& endpoint() const { return endpoint_; }

 private:
  std::string endpoint_;
  std::jthread thread_;
};

}  // namespace millrace::submit
