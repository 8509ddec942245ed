#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "beam/harness/finalizations.h"
#include "beam/harness/processor.h"
#include "millrace/base/mutex.h"

namespace millrace::harness {

/// Answers a runner's instructions. Thread-safe.
class Dispatcher {
 public:
  using FetchDescriptor = std::function<fn_api::ProcessBundleDescriptor(const std::string& id)>;

  Dispatcher(const portable::Program& program, RunnerLink& link, FetchDescriptor fetch);

  /// Whether answering runs the user's code or waits for it.
  static bool may_block(const fn_api::InstructionRequest& request);

  /// Calls `reply` once. A failure is in the response.
  void answer(const fn_api::InstructionRequest& request,
              const std::function<void(const fn_api::InstructionResponse&)>& reply);

  /// Makes each bundle end soon, in failure.
  void stop();

 private:
  using Descriptor = std::shared_ptr<const fn_api::ProcessBundleDescriptor>;

  void dispatch(const fn_api::InstructionRequest& request, fn_api::InstructionResponse& response);
  Processor::Outcome process(const std::string& instruction, const fn_api::ProcessBundleRequest& request);
  void deliver(Processor::Outcome outcome);
  std::shared_ptr<Processor> take_processor(const std::string& descriptor_id);
  Processor::Outcome run_bundle(const std::string& instruction, Processor& processor);
  fn_api::ProcessBundleSplitResponse split(const fn_api::ProcessBundleSplitRequest& request);
  void finalize(const std::string& instruction);

  /// Some runners read only the full form of a metric, and some only the short.
  template <class Response>
  void add_short_forms(Response& response) MILLRACE_REQUIRES(mutex_);

  Resources resources_;
  FetchDescriptor fetch_;
  detail::Mutex mutex_;
  bool stopped_ MILLRACE_GUARDED_BY(mutex_) = false;

  // It is set if a bundle's failure is the whole job's.
  std::optional<PipelineError> failure_ MILLRACE_GUARDED_BY(mutex_);
  std::map<std::string, Descriptor> descriptors_ MILLRACE_GUARDED_BY(mutex_);

  // The key is a descriptor's id.
  std::map<std::string, std::vector<std::shared_ptr<Processor>>> idle_ MILLRACE_GUARDED_BY(mutex_);

  // The key is an instruction's id.
  std::map<std::string, std::shared_ptr<Processor>> running_ MILLRACE_GUARDED_BY(mutex_);
  Finalizations finalizations_ MILLRACE_GUARDED_BY(mutex_){resources_.program.target().rounds_before_finalizing()};
  std::map<std::string, model::MonitoringInfo> metrics_ MILLRACE_GUARDED_BY(mutex_);  // The key is a short id.
};

}  // namespace millrace::harness
