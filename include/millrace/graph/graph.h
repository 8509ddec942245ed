#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "millrace/base/error.h"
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

struct Step {
  StepKind kind = StepKind::kParDo;
  std::vector<CollectionId> inputs{};
  std::vector<StepId> side_inputs{};
  std::shared_ptr<const StepLogic> logic{};
  std::vector<std::string> output_tags{};
  std::optional<FailurePolicy> failures{};
  bool splittable = false;    ///< Its input pairs each element with a restriction.
  bool stable_input = false;  ///< It has effects outside, so it runs only once its input is final.
  bool collected = false;     ///< A view that the program reads after the job.

  // Set by the builder.
  StepId id = 0;
  std::string name{};
  SourceLine line{};
  std::vector<CollectionId> outputs{};

  PipelineError error(std::string cause, std::string element = "") const;
};

struct Collection {
  const detail::ElementType* type = nullptr;
  Windowing windowing{};
  StepId producer = 0;
  std::vector<StepId> consumers{};  ///< A step that reads it twice is listed twice.
};

/// Each step comes after all that it reads from.
struct Graph {
  std::vector<Step> steps{};
  std::vector<Collection> collections{};
};

}  // namespace millrace::graph
