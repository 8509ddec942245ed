#include "beam/portable/target.h"

#include <algorithm>

namespace millrace::portable {

std::string in_beam_spelling(std::string_view option) {
  const std::string_view name = option.substr(0, option.find('='));
  std::string text;
  for (const char c : name) {
    const bool is_upper = c >= 'A' && c <= 'Z';
    if (is_upper || c == '-') text += '_';
    if (c != '-') text += is_upper ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return text.erase(0, text.find_first_not_of('_')).append(option.substr(name.size()));
}

Target::Target(const graph::Graph& graph, const PipelineOptions& options)
    : runner(options.runner_kind()),
      unbounded(graph.is_unbounded()),
      streaming(unbounded || options.cluster.streaming),
      scripted(std::ranges::any_of(graph.steps, &graph::Step::is<graph::TestStream>)),
      checkpoints_are_off(std::ranges::count(options.cluster.runner_option, kNoCheckpoints, in_beam_spelling) != 0),
      has_stable_input(std::ranges::any_of(graph.steps, &graph::Step::has_stable_input)),
      has_launcher(runner == RunnerKind::kFlink && options.cluster.job_endpoint.empty()) {}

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
