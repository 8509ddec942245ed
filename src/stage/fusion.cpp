#include "stage/fusion.h"

#include <algorithm>
#include <utility>

namespace millrace::stage {
namespace {

class Fuser {
 public:
  Fuser(const graph::Graph& graph, const FusionRules& rules)
      : graph_(graph), rules_(rules), sources_(graph.collections.size()), stage_of_view_(graph.steps.size()) {}

  std::vector<FusedStage> fuse() && {
    for (const graph::Step& step : graph_.steps) place(step);
    return std::move(stages_);
  }

 private:
  /// Where some of a collection's elements are emitted. Only a Flatten's output has several.
  struct Source {
    StageId stage;
    graph::CollectionId collection;
  };

  bool runs_within_stage(const graph::Step& step) const {
    if (step.is<graph::GroupByKey>()) return rules_.runs_triggers && step.keyed_logic() != nullptr;
    return step.is<graph::ParDo>() || step.is<graph::WindowInto>() || step.is<graph::SplitLate>();
  }

  void place(const graph::Step& step) {
    std::vector<Source> sources;
    for (const graph::CollectionId input : step.inputs)
      sources.insert(sources.end(), sources_[input].begin(), sources_[input].end());
    if (runs_within_stage(step)) return place_in_stage(step, std::move(sources));
    if (step.is<graph::View>()) {
      stage_of_view_[step.id] = add_stage(step, Root::kView, step.inputs.front(), sources);
      return;
    }
    if (step.outputs.empty()) {
      add_stage(step, Root::kQueue, step.inputs.front(), sources);
      return;
    }
    const graph::CollectionId output = step.outputs.front();
    const bool needs_no_stage = step.is<graph::Flatten>() && rules_.merges_inputs && feeds_only_queues(output);
    if (!needs_no_stage) {
      const Root root = step.is<graph::GroupByKey>() ? Root::kGrouping : Root::kQueue;
      sources = {{add_stage(step, root, output, sources), output}};
    }
    sources_[output] = std::move(sources);
  }

  void place_in_stage(const graph::Step& step, std::vector<Source> sources) {
    const graph::CollectionId input = step.inputs.front();
    std::vector<StageId> awaited;
    std::vector<StageId> watched;
    for (const graph::StepId view : step.side_inputs) {
      const bool is_unbounded = graph_.collections[graph_.steps[view].inputs.front()].unbounded;
      std::vector<StageId>& views = is_unbounded && rules_.delays_stages ? watched : awaited;
      views.push_back(stage_of_view_[view]);
    }
    if (!watched.empty()) {
      sources = {{add_stage(step, Root::kAwaiting, input, sources), input}};
      stages_.back().follows_publishing |= any_follows_publishing(watched);
      stages_.back().watched = std::move(watched);
    }

    const bool fuses = root_of(step) == Root::kQueue && can_fuse(step, sources.front().stage, awaited);
    const StageId id = fuses ? sources.front().stage : add_stage(step, root_of(step), input, sources);
    FusedStage& stage = stages_[id];
    stage.publishes |= step.has_stable_input();
    stage.follows_publishing |= stage.publishes || any_follows_publishing(awaited);
    stage.spec.steps.push_back(step.id);
    stage.awaited.insert(stage.awaited.end(), awaited.begin(), awaited.end());
    for (const graph::CollectionId output : step.outputs) sources_[output] = {{id, output}};
  }

  /// The root that a stage would have if this step, which runs within it, were its head.
  Root root_of(const graph::Step& step) const {
    if (rules_.keeps_calls && step.async_logic() != nullptr) return Root::kAsync;
    if (step.keyed_logic() != nullptr) return Root::kKeyed;
    return step.is_splittable() ? Root::kSplittable : Root::kQueue;
  }

  /// A step with bounded side inputs makes its whole stage wait for them, which spares buffering its main input. That
  /// cannot be if they come from the stage itself, nor from publishing, which waits for the stage.
  bool can_fuse(const graph::Step& step, StageId into, const std::vector<StageId>& views) const {
    if (step.has_stable_input() || stages_[into].root == Root::kAwaiting) return false;
    // One worker at a time works on such a stage, which is too few for other steps.
    if (stages_[into].root == Root::kAsync) return false;
    if (stages_[into].publishes && !rules_.fuses_after_publishing) return false;
    if (views.empty()) return true;
    return rules_.delays_stages && !any_follows_publishing(views) &&
           std::ranges::count(with_dependencies(stages_, views), into) == 0;
  }

  StageId add_stage(const graph::Step& head, Root root, graph::CollectionId entry, const std::vector<Source>& sources) {
    const StageId id = stages_.size();
    FusedStage stage{.root = root,
                     .head = head.id,
                     .spec = {.input = entry, .makes_input = graph_.collections[entry].producer == head.id}};
    for (const Source& source : sources) {
      stages_[source.stage].spec.exits.push_back({source.collection, head.id});
      stages_[source.stage].targets.push_back({id, stage.producers.size()});
      stage.producers.push_back(source.stage);
    }
    stage.follows_publishing = any_follows_publishing(stage.producers);
    stages_.push_back(std::move(stage));
    return id;
  }

  bool feeds_only_queues(graph::CollectionId collection) const {
    return std::ranges::none_of(graph_.collections[collection].consumers, [this](graph::StepId consumer) {
      // Another SDK's input is one collection in a coder of its own, which only a stage of ours can write.
      if (graph_.steps[consumer].is<graph::Foreign>()) return true;
      return runs_within_stage(graph_.steps[consumer]) && graph_.steps[consumer].keyed_logic() == nullptr;
    });
  }

  bool any_follows_publishing(const std::vector<StageId>& ids) const {
    return std::ranges::any_of(ids, [this](StageId id) { return stages_[id].follows_publishing; });
  }

  const graph::Graph& graph_;
  FusionRules rules_;
  std::vector<FusedStage> stages_;
  std::vector<std::vector<Source>> sources_;  // By collection.
  std::vector<StageId> stage_of_view_;        // By step.
};

void visit_dependencies(const std::vector<FusedStage>& stages, StageId id, std::vector<bool>& seen,
                        std::vector<StageId>& order) {
  if (seen[id]) return;
  seen[id] = true;
  for (const std::vector<StageId>* others : {&stages[id].producers, &stages[id].awaited, &stages[id].watched}) {
    for (const StageId other : *others) visit_dependencies(stages, other, seen, order);
  }
  order.push_back(id);
}

}  // namespace

std::vector<FusedStage> fuse_steps(const graph::Graph& graph, const FusionRules& rules) {
  return Fuser(graph, rules).fuse();
}

std::vector<StageId> with_dependencies(const std::vector<FusedStage>& stages, const std::vector<StageId>& roots) {
  if (roots.empty()) return {};
  std::vector<StageId> order;
  std::vector<bool> seen(stages.size());
  for (const StageId root : roots) visit_dependencies(stages, root, seen, order);
  return order;
}

}  // namespace millrace::stage
