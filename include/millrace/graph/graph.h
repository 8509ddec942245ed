#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "millrace/base/error.h"
#include "millrace/base/retry_policy.h"
#include "millrace/graph/checkpoint_info.h"
#include "millrace/graph/lease.h"
#include "millrace/graph/source_identity.h"
#include "millrace/graph/windowing.h"

namespace millrace::detail {
struct ElementType;
}

namespace millrace::graph {

using StepId = std::size_t;
using CollectionId = std::size_t;

enum class StepKind : std::uint8_t {
  kImpulse,
  kParDo,
  kWindowInto,
  kGroupByKey,
  kFlatten,
  kSplitLate,  ///< Its second output is the elements whose windows have expired.
  kTestStream,
  kReshuffle,
  kView,  ///< Gathers a collection, as a side input or for `Collect`.
};

/// The typed code of a step. The graph only carries it; each kind of step has its subclass in `stage/`.
class StepLogic {
 public:
  virtual ~StepLogic() = default;
};

/// A ParDo with this sends the elements that it fails on to its last output.
struct FailurePolicy {
  std::optional<std::int64_t> limit{};
};

/// Tells whether a source's values have changed since a checkpoint. Only digests of one type can be compared.
struct ValuesDigest {
  std::uint64_t type = 0;
  std::uint64_t values = 0;
};

struct Step {
  StepKind kind = StepKind::kParDo;
  std::vector<CollectionId> inputs{};
  std::vector<StepId> side_inputs{};
  std::shared_ptr<const StepLogic> logic{};
  std::vector<std::string> output_tags{};
  std::optional<FailurePolicy> failures{};
  std::optional<RetryPolicy> retries{};
  Duration allowed_skew{};
  bool splittable = false;  ///< Its input pairs each element with a restriction.
  bool unbounded = false;   ///< A source that may never end.
  bool keyed = false;       ///< It keeps state and timers for each key: a stateful ParDo, or a grouping with triggers.
  bool stable_input = false;       ///< It has effects outside, so it runs only once its input is final.
  bool is_urgent = false;          ///< Its stable input calls for a checkpoint at once.
  bool finalizes = false;          ///< It takes a `BundleFinalizer`.
  bool shares_memory = false;      ///< With the program that runs the job, so that no other process can run it.
  bool places_its_errors = false;  ///< They say where in its input they are, so the element is left out.
  bool reads_pane = false;         ///< Its function takes the `Pane`, so it may choose among panes.
  bool collected = false;          ///< A view that the program reads after the job.
  bool keeps_windows = false;      ///< A WindowInto that changes only the trigger and its settings.

  /// For an impulse, what the source that starts from it reads. A checkpoint of another source is refused.
  SourceIdentity source{};

  /// For an impulse whose source emits values that the program holds, sums them up. It may be null.
  std::function<ValuesDigest()> digest_values{};

  /// For a grouping, the library transform whose values it holds, such as "Max". Another's would have one type, but
  /// not one meaning.
  std::string combiner{};

  // Set by the builder.
  StepId id = 0;
  std::string name{};
  std::string stored_name{};  ///< The name without counters, by which a checkpoint knows the step.
  std::string transform{};    ///< The name of the outermost library transform that it is part of, or its own.
  SourceLine line{};
  std::vector<CollectionId> outputs{};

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
