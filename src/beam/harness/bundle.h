#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/connector_memory.h"
#include "beam/harness/caches.h"
#include "beam/harness/spool.h"
#include "beam/portable/program.h"
#include "millrace/stage/host.h"
#include "runner/callbacks.h"
#include "state/view_memory.h"

namespace millrace::harness {

/// What all of a worker's bundles share.
struct Resources {
  Resources(const portable::Program& run, RunnerLink& to_runner);

  Spool make_spool() const;

  const portable::Program& program;
  RunnerLink& link;
  stage::Limits limits;
  StateCache state;
  ViewCache views;
  std::shared_ptr<state::ViewMemory> view_memory;
  detail::ConnectorAllowance connector_allowance;

  /// Whether the runner has a use for sizes, times and progress. Flink and Spark have none, and are spared their cost.
  bool measures_work;

  /// It is set once the runner has had this worker truncate a restriction, which is the only sign of a drain.
  std::atomic<bool> is_draining = false;
};

/// The bundle that a processor's nodes are working on. Only its flags are for other threads.
struct Bundle {
  std::future<fn_api::StateResponse> request_state(fn_api::StateRequest request) const;
  std::future<fn_api::StateResponse> start_reading(const fn_api::StateKey& key, const std::string& page = "") const;

  /// Reads the remaining pages, and returns them all joined.
  std::string finish_reading(const fn_api::StateKey& key, std::future<fn_api::StateResponse> first) const;

  /// Each is empty if the runner gave none.
  std::string state_token() const;
  std::string side_input_token(const std::string& transform, const std::string& side_input) const;

  Resources& resources;
  const fn_api::ProcessBundleDescriptor& descriptor;

  std::string instruction{};
  fn_api::ProcessBundleRequest request{};
  fn_api::ProcessBundleResponse response{};
  Spool output = resources.make_spool();
  std::optional<PipelineError> error{};
  runner::Callbacks finalizers{};
  runner::Callbacks abort_handlers{};

  std::atomic<bool> stopped = false;
  std::atomic<bool> must_yield = false;  ///< The runner has asked for a checkpoint, or is waiting for a cut.
};

}  // namespace millrace::harness
