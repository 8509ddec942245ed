#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "millrace/base/error.h"
#include "millrace/graph/checkpoint_info.h"
#include "millrace/graph/lease.h"
#include "millrace/graph/operation.h"
#include "millrace/graph/windowing.h"

namespace millrace::detail {
struct ElementType;
}

namespace millrace::graph {

using StepId = std::size_t;
using CollectionId = std::size_t;

struct Step {
  Operation operation{};
  std::vector<CollectionId> inputs{};
  std::vector<StepId> side_inputs{};
  std::vector<std::string> output_tags{};

  // Set by the builder.
  StepId id = 0;
  std::string name{};
  std::string stored_name{};  ///< The name without counters, by which a checkpoint knows the step.
  std::string transform{};    ///< The name of the outermost library transform that it is part of, or its own.
  SourceLine line{};
  std::vector<CollectionId> outputs{};

  template <class Kind>
  bool is() const {
    return std::holds_alternative<Kind>(operation);
  }

  /// The step must be of that kind.
  template <class Kind>
  const Kind& as() const {
    return std::get<Kind>(operation);
  }

  // A step that is not a ParDo has the defaults.
  const ParDoOptions& options() const;
  const FunctionTraits& traits() const;

  /// Null unless it keeps state and timers for each key, as a stateful ParDo and a grouping with triggers do.
  const stage::KeyedLogic* keyed_logic() const;

  /// Null unless its function is called asynchronously.
  const stage::AsyncLogic* async_logic() const { return is<ParDo>() ? as<ParDo>().async.get() : nullptr; }

  bool is_splittable() const { return is<ParDo>() && as<ParDo>().restrictions != ParDo::Restrictions::kNone; }
  bool has_stable_input() const { return options().stable_input.has_value(); }
  bool assigns_windows() const { return is<WindowInto>() && !as<WindowInto>().keeps_windows; }
  bool is_collected() const { return is<View>() && as<View>().is_collected; }

  /// Whether it is a source that may never end.
  bool is_unbounded_source() const;

  PipelineError error(std::string cause, std::string element = "") const;
};

struct Collection {
  const detail::ElementType* type = nullptr;
  Windowing windowing{};
  bool unbounded = false;
  StepId producer = 0;
  std::vector<StepId> consumers{};  ///< A step that reads it twice is listed twice.
};

/// Each step comes after all that it reads from.
struct Graph {
  std::vector<Step> steps{};
  std::vector<Collection> collections{};

  /// Run as a job with checkpoints starts or resumes, before any step.
  std::vector<std::function<void(const CheckpointInfo&)>> resume_handlers{};

  /// Run once the job has ended, however it did.
  std::vector<std::function<void()>> end_handlers{};

  std::vector<std::shared_ptr<Lease>> leases{};

  /// A stop first fires and publishes what the sources' last turns complete, with or without checkpoints.
  bool stops_in_order = false;

  /// A source such as a `Channel` holds input that nothing can send again, so a stop must not leave it unread.
  bool has_volatile_source = false;

  bool is_unbounded() const;
};

}  // namespace millrace::graph
