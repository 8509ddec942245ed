#include "millrace/sdk/typed_grouping.h"

#include "millrace/stage/triggered_grouping.h"

namespace millrace::detail {

graph::CollectionId add_grouping_step(graph::Builder& builder, graph::CollectionId input,
                                      std::shared_ptr<const stage::GroupingLogic> logic, const ElementType& output) {
  const graph::Collection pairs = builder.graph().collections[input];
  if (const std::string fault = pairs.windowing.grouping_fault(pairs.unbounded); !fault.empty()) builder.refuse(fault);

  graph::Step step{.kind = graph::StepKind::kGroupByKey, .inputs = {input}, .logic = logic};
  step.keyed = !pairs.windowing.has_one_pane(pairs.unbounded);
  if (step.keyed) step.logic = stage::make_triggered_grouping(std::move(logic), pairs.windowing);
  const graph::Windowing windowing = pairs.windowing.after_grouping();
  return builder.add_output(builder.add_step(std::move(step)), output, &windowing);
}

}  // namespace millrace::detail
