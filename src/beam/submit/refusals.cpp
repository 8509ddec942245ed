#include "beam/submit/refusals.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "millrace/stage/keyed.h"
#include "millrace/stage/test_stream_script.h"
#include "millrace/stage/view.h"

// Each function gives the reason why a step cannot run, or nothing.
namespace millrace::submit {
namespace {

using portable::Target;

bool uses_clock(const graph::Trigger& trigger) {
  return trigger.kind == graph::Trigger::Kind::kAfterProcessingTime ||
         std::ranges::any_of(trigger.children, uses_clock);
}

std::string grouping_limit(const graph::Windowing& windowing, const Target& target) {
  if (windowing.trigger.may_fire_early() && !target.fires_triggers()) {
    return fmt::format("it ignores the trigger {}{}", windowing.trigger.describe(),
                       target.runner == RunnerKind::kFlink ? "; add --streaming" : "");
  }
  if (target.runner != RunnerKind::kPrism) return "";
  if (windowing.timestamp_combiner != TimestampCombiner::kEndOfWindow) return "it ignores timestamp combiners";
  if (uses_clock(windowing.trigger)) return "it crashes if a window closes before its processing-time trigger fires";
  if (windowing.is_merging() && windowing.trigger.may_fire_early()) return "it cannot fire sessions early";
  return "";
}

bool has_processing_timers(const graph::Step& step) {
  return step.keyed_logic() != nullptr && step.keyed_logic()->has_processing_timers();
}

std::string script_limit(const graph::Step& step, const graph::Graph& graph, const Target& target) {
  if (target.runner == RunnerKind::kDataflow) return "it has no TestStream";
  const bool moves_clock = std::ranges::any_of(step.as<graph::TestStream>().script->events,
                                               [](const auto& event) { return event.clock_advance > Duration(0); });
  if (moves_clock && target.runner == RunnerKind::kFlink) return "its TestStream has no clock";
  if (std::ranges::any_of(graph.steps, has_processing_timers))
    return "a worker cannot read a TestStream's clock, which processing timers need";
  return "";
}

bool follows_stable_input(const graph::Step& step, const graph::Graph& graph) {
  std::vector<bool> follows(step.id + 1);
  for (graph::StepId id = 0; id <= step.id; ++id) {
    follows[id] = std::ranges::any_of(graph.steps[id].inputs, [&](graph::CollectionId input) {
      const graph::StepId producer = graph.collections[input].producer;
      return follows[producer] || graph.steps[producer].has_stable_input();
    });
  }
  return follows[step.id];
}

/// For a stream that takes checkpoints on Flink. A job server runs Beam's own operators, which the launcher mends.
std::string checkpoint_limit(const graph::Step& step, const graph::Graph& graph, const Target& target) {
  constexpr std::string_view kAdvice = "give --flink_master in place of --job_endpoint";
  const graph::Collection& input = graph.collections[step.inputs.front()];
  if (step.is<graph::View>() && input.unbounded) {
    return fmt::format(
        "it never frees the windows of an unbounded side input, and waits for ever for an empty one; join by key, or "
        "give up checkpoints with --runner_option={}",
        portable::kNoCheckpoints);
  }
  if (target.has_launcher) return "";
  if (step.is<graph::View>()) {
    return fmt::format(
        "through a job server it cannot checkpoint a side input; {}, or give up checkpoints with "
        "--runner_option={}",
        kAdvice, portable::kNoCheckpoints);
  }
  if (step.has_stable_input() && step.keyed_logic() != nullptr)
    return fmt::format("through a job server, a step with both state and stable input deadlocks; {}", kAdvice);
  const bool drops_late =
      (step.is<graph::GroupByKey>() || step.keyed_logic() != nullptr) && !input.windowing.is_global();
  if (drops_late && follows_stable_input(step, graph))
    return fmt::format("through a job server, what a sink has published would come here late; {}", kAdvice);
  return "";
}

std::string limit_of(const graph::Step& step, const graph::Graph& graph, const Target& target) {
  if (step.is_collected()) return "Collect keeps results in this process; write them out instead";
  if (step.traits().shares_memory) return "it shares memory with this process, which a worker does not";
  if (step.is_unbounded_source() && target.runner == RunnerKind::kSpark) return "only bounded pipelines run there";
  if (step.is_splittable() && step.traits().finalizes && !graph.leases.empty() && !target.commits())
    return "it records only what a checkpoint holds, and the job would take none";
  if (step.options().failures && step.options().failures->limit > 0)
    return "its workers cannot count failures together; drop the limit, and count the failed elements in a later step";
  if (step.is<graph::TestStream>()) return script_limit(step, graph, target);
  if (step.inputs.empty()) return "";

  const graph::Collection& input = graph.collections[step.inputs.front()];
  if (target.runner == RunnerKind::kFlink && target.commits()) {
    if (std::string limit = checkpoint_limit(step, graph, target); !limit.empty()) return limit;
  }
  if (step.is<graph::GroupByKey>()) return grouping_limit(input.windowing, target);
  if (step.is<graph::SplitLate>() && input.unbounded) return "a worker is not told the watermark";
  if (step.is<graph::View>() && step.as<graph::View>().logic->is_refreshed())
    return "a side input there cannot be refreshed by early or late panes";
  if (step.is<graph::WindowInto>()) {
    const graph::Windowing& windowing = graph.collections[step.outputs.front()].windowing;
    if (!windowing.is_global() && !windowing.window_fn->standard())
      return fmt::format("it knows only global, fixed, sliding and session windows, not {}",
                         windowing.describe_windows());
  }
  return "";
}

}  // namespace

void refuse_unsupported(const portable::Program& program) {
  const graph::Graph& graph = program.graph();
  const auto refuse = [&program](const graph::Step& step, const std::string& reason) {
    if (!reason.empty()) throw step.error(fmt::format("this cannot run on {}: {}", program.target().name(), reason));
  };
  for (const graph::Step& step : graph.steps) refuse(step, limit_of(step, graph, program.target()));
  for (const portable::Stage& stage : program.stages()) {
    for (const stage::StageSpec::Exit& exit : stage.spec.exits) {
      const detail::ElementType& type = *graph.collections[exit.collection].type;
      if (type.coder != nullptr) continue;
      refuse(graph.steps[exit.consumer],
             fmt::format("its input passes through the runner, and {} has no coder", type.name));
    }
  }
}

}  // namespace millrace::submit
