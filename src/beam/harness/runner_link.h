#pragma once

#include <cstddef>
#include <future>
#include <string>

#include "beam/portable/beam.h"

namespace millrace::harness {

/// A piece of one of a bundle's inputs.
struct Chunk {
  std::string transform;
  std::string timer_family;  ///< It is empty if the chunk holds elements.
  std::string bytes;
  bool is_last = false;
};

/// What a bundle needs of its runner. Thread-safe. Each call throws once the runner has gone.
class RunnerLink {
 public:
  virtual ~RunnerLink() = default;

  /// Input from `endpoint` is received from now on.
  virtual void listen(const std::string& endpoint) = 0;

  virtual Chunk receive(const std::string& instruction) = 0;

  /// Drops the rest of a bundle's input.
  virtual void abandon(const std::string& instruction) = 0;

  virtual void send(const std::string& endpoint, const fn_api::Elements& elements) = 0;

  /// Any number may be on their way at once.
  virtual std::future<fn_api::StateResponse> request(const std::string& endpoint, fn_api::StateRequest request) = 0;
  virtual fn_api::StateResponse await(std::future<fn_api::StateResponse> reply) = 0;

  /// Makes all calls throw, those that are waiting too, and so fails the runner's bundles.
  virtual void close() = 0;
};

}  // namespace millrace::harness
