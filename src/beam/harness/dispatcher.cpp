#include "beam/harness/dispatcher.h"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

#include "beam/portable/error_text.h"
#include "millrace/base/log.h"
#include "millrace/coders/compare.h"

namespace millrace::harness {
namespace {

PipelineError current_error(const PipelineOptions& options) {
  PipelineError::Details details;
  try {
    throw;
  } catch (const PipelineError& error) {
    details = error.details();
  } catch (const stage::Aborted&) {
    details.cause = "the worker is stopping";
  } catch (...) {
    details.cause = detail::current_exception_message();
  }
  details.cause = options.redact(details.cause);
  details.element = options.redact(details.element);
  return PipelineError(std::move(details));
}

}  // namespace

Dispatcher::Dispatcher(const portable::Program& program, RunnerLink& link, FetchDescriptor fetch)
    : resources_(program, link), fetch_(std::move(fetch)) {}

bool Dispatcher::may_block(const fn_api::InstructionRequest& request) {
  return request.has_process_bundle() || request.has_finalize_bundle() || request.has_process_bundle_split();
}

void Dispatcher::answer(const fn_api::InstructionRequest& request,
                        const std::function<void(const fn_api::InstructionResponse&)>& reply) {
  fn_api::InstructionResponse response;
  std::optional<Processor::Outcome> outcome;
  try {
    if (request.has_process_bundle()) {
      outcome = process(request.instruction_id(), request.process_bundle());
      response.mutable_process_bundle()->Swap(&outcome->response);
    } else {
      dispatch(request, response);
    }
  } catch (...) {
    const PipelineError error = current_error(resources_.program.options());
    response.Clear();
    response.set_error(portable::error_text(error));
    resources_.link.abandon(request.instruction_id());
    const detail::Lock lock(mutex_);
    // Prism takes a failed bundle for a finished one until it has stopped the job, and would go on to publish. It has
    // one worker and never tries again, so we can refuse all that follows.
    if (resources_.program.target().runner == RunnerKind::kPrism && request.has_process_bundle() && !failure_)
      failure_ = error;
    // Such a runner tries again for a while before it tells the submitter.
    if (resources_.program.target().commits() && !stopped_)
      log(LogLevel::kWarning, std::string("a bundle failed: ") + error.what());
  }
  response.set_instruction_id(request.instruction_id());
  reply(response);
  if (outcome) deliver(std::move(*outcome));
}

void Dispatcher::deliver(Processor::Outcome outcome) {
  try {
    outcome.output.send(resources_.link);
    runner::run_callbacks(outcome.finalizers, "finalize a bundle", resources_.program.options());
  } catch (const std::exception& error) {
    if (const detail::Lock lock(mutex_); !stopped_)
      log(LogLevel::kError, std::string("cannot send a bundle's output: ") + error.what());
    resources_.link.close();
  }
}

void Dispatcher::dispatch(const fn_api::InstructionRequest& request, fn_api::InstructionResponse& response) {
  if (request.has_finalize_bundle()) {
    finalize(request.finalize_bundle().instruction_id());
    response.mutable_finalize_bundle();
    return;
  }
  if (request.has_process_bundle_split()) {
    *response.mutable_process_bundle_split() = split(request.process_bundle_split());
    return;
  }

  const detail::Lock lock(mutex_);
  if (request.has_process_bundle_progress()) {
    // A bundle that has not started, or has ended, gets an empty answer.
    auto& progress = *response.mutable_process_bundle_progress();
    const auto bundle = running_.find(request.process_bundle_progress().instruction_id());
    if (bundle != running_.end()) bundle->second->report(*progress.mutable_monitoring_infos());
    add_short_forms(progress);
  } else if (request.has_monitoring_infos()) {
    auto& infos = *response.mutable_monitoring_infos()->mutable_monitoring_info();
    for (const std::string& id : request.monitoring_infos().monitoring_info_id()) infos[id] = metrics_.at(id);
  } else if (request.has_register_()) {
    response.mutable_register_();
    for (const auto& descriptor : request.register_().process_bundle_descriptor())
      descriptors_[descriptor.id()] = std::make_shared<fn_api::ProcessBundleDescriptor>(descriptor);
  } else {
    throw std::runtime_error("the worker does not know instructions of kind " + std::to_string(request.request_case()));
  }
}

std::shared_ptr<Processor> Dispatcher::take_processor(const std::string& descriptor_id) {
  detail::Lock lock(mutex_);
  if (failure_) throw PipelineError(*failure_);
  if (auto& idle = idle_[descriptor_id]; !idle.empty()) {
    std::shared_ptr<Processor> processor = std::move(idle.back());
    idle.pop_back();
    return processor;
  }
  Descriptor descriptor = descriptors_[descriptor_id];
  lock.unlock();
  if (!descriptor) descriptor = std::make_shared<fn_api::ProcessBundleDescriptor>(fetch_(descriptor_id));
  auto processor = std::make_shared<Processor>(resources_, descriptor);
  lock.lock();
  descriptors_[descriptor_id] = std::move(descriptor);
  return processor;
}

Processor::Outcome Dispatcher::process(const std::string& instruction, const fn_api::ProcessBundleRequest& request) {
  const std::shared_ptr<Processor> processor = take_processor(request.process_bundle_descriptor_id());
  processor->prepare(instruction, request);
  detail::Lock lock(mutex_);
  if (stopped_) processor->stop();
  running_[instruction] = processor;
  lock.unlock();

  Processor::Outcome outcome = run_bundle(instruction, *processor);
  lock.lock();
  running_.erase(instruction);
  idle_[request.process_bundle_descriptor_id()].push_back(processor);
  add_short_forms(outcome.response);
  if (resources_.program.target().finalizes_bundles()) {
    outcome.response.set_requires_finalization(
        finalizations_.add(instruction, request.process_bundle_descriptor_id(), std::exchange(outcome.finalizers, {})));
  }
  return outcome;
}

// A processor that failed is not used again. The caller still owns it, so the user's teardown runs outside the lock.
Processor::Outcome Dispatcher::run_bundle(const std::string& instruction, Processor& processor) {
  try {
    return processor.run();
  } catch (...) {
    const detail::Lock lock(mutex_);
    running_.erase(instruction);
    throw;
  }
}

fn_api::ProcessBundleSplitResponse Dispatcher::split(const fn_api::ProcessBundleSplitRequest& request) {
  detail::Lock lock(mutex_);
  const auto bundle = running_.find(request.instruction_id());
  if (bundle == running_.end()) return {};
  const std::shared_ptr<Processor> processor = bundle->second;
  lock.unlock();
  return processor->split(request);
}

void Dispatcher::finalize(const std::string& instruction) {
  detail::Lock lock(mutex_);
  const runner::Callbacks finalizers = finalizations_.take(instruction);
  lock.unlock();
  runner::run_callbacks(finalizers, "finalize a bundle", resources_.program.options());
}

template <class Response>
void Dispatcher::add_short_forms(Response& response) {
  for (const model::MonitoringInfo& info : response.monitoring_infos()) {
    const std::map<std::string, std::string> labels(info.labels().begin(), info.labels().end());
    // Prism has one table of these ids for all of a job's workers, so an id must mean the same in each.
    const std::string id = std::to_string(detail::hash_value(std::pair(info.urn(), labels)));
    if (const auto [known, is_new] = metrics_.try_emplace(id, info); is_new) known->second.clear_payload();
    (*response.mutable_monitoring_data())[id] = info.payload();
  }
}

void Dispatcher::stop() {
  const detail::Lock lock(mutex_);
  stopped_ = true;
  for (const auto& [instruction, processor] : running_) processor->stop();
}

}  // namespace millrace::harness
