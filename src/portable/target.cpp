#include "portable/target.h"

#include <algorithm>

namespace millrace::portable {

Target::Target(const graph::Graph& graph, const PipelineOptions& options)
    : runner(options.runner_kind()),
      unbounded(graph.is_unbounded()),
      streaming(unbounded || options.cluster.streaming),
      scripted(std::ranges::count(graph.steps, graph::StepKind::kTestStream, &graph::Step::kind) != 0),
      checkpoints_are_off(std::ranges::count(options.cluster.runner_option, kNoCheckpoints) != 0) {}

std::string_view Target::name() const {
  switch (runner) {
    case RunnerKind::kFlink:
      return streaming ? "Flink" : "Flink in batch mode";
    case RunnerKind::kSpark:
      return "Spark";
    case RunnerKind::kPrism:
      return "Prism";
    case RunnerKind::kDataflow:
      return "Dataflow";
    default:
      return "a portable runner";
  }
}

}  // namespace millrace::portable
