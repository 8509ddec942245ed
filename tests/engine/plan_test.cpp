#include "engine/plan/plan.h"

#include "support/pipelines.h"

namespace millrace::test {
namespace {

/// Which stage runs the step, or is headed by it.
engine::StageId stage_of(const Pipeline& p, const std::string& name) {
  const graph::Graph& graph = builder_of(p).graph();
  const engine::Plan plan = engine::plan_stages(graph);
  for (engine::StageId id = 0; id < plan.stages.size(); ++id) {
    std::vector<graph::StepId> steps = plan.stages[id].spec.steps;
    steps.push_back(plan.stages[id].head);
    if (std::ranges::any_of(steps, [&](graph::StepId step) { return graph.steps[step].name == name; })) return id;
  }
  throw std::out_of_range(name + " has no stage");
}

const auto kIncrement = [](Number x) { return x + 1; };
const auto kAddSize = [](Number x, const std::vector<Number>& all) { return x + std::ssize(all); };

TEST(Plan, FusesBranchesAndThePartialCombineWithTheirSource) {
  Pipeline p;
  const auto numbers = p.apply("Numbers", GenerateSequence(0, 1));
  numbers.apply("Left", Map(kIncrement));
  numbers.apply("Right", Map(kIncrement)).apply("Count", Count::per_element());
  for (const char* step : {"Left", "Right", "Count/Partial"}) EXPECT_EQ(stage_of(p, step), stage_of(p, "Numbers/Emit"));
  EXPECT_NE(stage_of(p, "Count"), stage_of(p, "Count/Partial"));
}

TEST(Plan, FusesAStepWithSideInputsUnlessTheyWaitForItsOwnStage) {
  Pipeline p;
  const auto a = p.apply("A", GenerateSequence(0, 1));
  const auto b = p.apply("B", GenerateSequence(0, 1));
  a.apply("AWithB", Map(kAddSize).with_side_inputs(b | AsList()));
  b.apply("BWithA", Map(kAddSize).with_side_inputs(a | AsList()));
  EXPECT_EQ(stage_of(p, "AWithB"), stage_of(p, "A/Emit"));
  EXPECT_NE(stage_of(p, "BWithA"), stage_of(p, "B/Emit"));
}

TEST(Plan, GivesAFlattenNoStageWhereAQueueFollowsAnyway) {
  Pipeline p;
  const auto numbers = p | GenerateSequence(0, 1);
  PCollectionList(numbers, numbers).apply("Merge", Flatten()) | Reshuffle();
  EXPECT_THAT(message_of([&] { stage_of(p, "Merge"); }), Mentions("has no stage"));
}

}  // namespace
}  // namespace millrace::test
