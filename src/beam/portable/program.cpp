#include "beam/portable/program.h"

#include <tuple>
#include <utility>

#include "beam/portable/launch.h"
#include "millrace/coders/compare.h"

namespace millrace::portable {
namespace {

using Reference = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>;

std::uint64_t hash_graph(const graph::Graph& graph) {
  Encoder out;
  for (const graph::Step& step : graph.steps) {
    encode(std::tuple(step.name, step.operation.index(), step.inputs, step.side_inputs, step.outputs), out);
    if (step.is<graph::Impulse>()) encode(step.as<graph::Impulse>().source, out);
  }
  for (const graph::Collection& collection : graph.collections) {
    out.put_sized(collection.type->name);
    out.put_sized(collection.windowing.describe());
  }
  return detail::hash_bytes(out.bytes());
}

}  // namespace

Program::Program(std::shared_ptr<const graph::Graph> graph, PipelineOptions options)
    : graph_(std::move(graph)),
      options_(std::move(options)),
      target_(*graph_, options_),
      stages_(plan_stages(*graph_)),
      executable_hash_(detail::hash_bytes(read_file(kOwnExecutable))),
      graph_hash_(hash_graph(*graph_)) {}

std::string Program::reference_to(std::size_t stage, const StageBriefing& briefing) const {
  return std::string(detail::encoded(std::pair(Reference(executable_hash_, graph_hash_, stage), briefing)).bytes());
}

StageBriefing Program::briefing_in(std::string_view reference) {
  Decoder in(reference);
  return decode<std::pair<Reference, StageBriefing>>(in).second;
}

const Stage& Program::resolve(std::string_view reference) const {
  Decoder in(reference);
  const auto [executable, graph, stage] = decode<Reference>(in);
  if (executable != executable_hash_) {
    throw PipelineError({.cause = "the worker runs a different binary from the one that submitted the job; give "
                                  "millrace_boot --program the same build, or let it fetch the staged one"});
  }
  if (graph != graph_hash_) {
    throw PipelineError({.cause = "the worker built a different graph from the same options; the steps must depend "
                                  "on the options alone, so read files, clocks and the environment inside a DoFn"});
  }
  return stages_.at(stage);
}

}  // namespace millrace::portable
