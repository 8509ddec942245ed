#include "millrace/sdk/typed_grouping.h"

#include "millrace/stage/triggered_grouping.h"

namespace millrace::detail {

graph::CollectionId add_grouping_step(graph::Builder& builder, graph::CollectionId input,
                                      std::shared_ptr<const stage::GroupingLogic> logic, const ElementType& output,
                                      std::string parts) {
  const graph::Collection pairs = builder.graph().collections[input];
  if (const std::string fault = pairs.windowing.grouping_fault(pairs.unbounded); !fault.empty()) builder.refuse(fault);

  graph::GroupByKey operation{.grouping = std::move(logic), .combiner = std::move(parts)};
  if (!pairs.windowing.has_one_pane(pairs.unbounded))
    operation.triggered = stage::make_triggered_grouping(operation.grouping, pairs.windowing);
  graph::Step step{.operation = std::move(operation), .inputs = {input}};
  const graph::Windowing windowing = pairs.windowing.after_grouping();
  return builder.add_output(builder.add_step(std::move(step)), output, &windowing);
}

}  // namespace millrace::detail
