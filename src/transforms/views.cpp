#include "millrace/transforms/views.h"

#include <stdexcept>

namespace millrace::detail {

bool is_refreshed_view(const graph::Builder& builder, graph::CollectionId input) {
  const graph::Collection& collection = builder.graph().collections[input];
  const graph::Windowing& windowing = collection.windowing;
  if (!windowing.is_global() && !windowing.window_fn->side_input_window({Timestamp(), Timestamp(Duration(1))})) {
    builder.refuse(windowing.describe_windows() + " cannot serve as a side input's; apply another WindowInto first");
  }
  if (collection.unbounded && windowing.is_global() && windowing.trigger.kind != graph::Trigger::Kind::kNever) {
    if (const std::string fault = windowing.grouping_fault(true); !fault.empty()) builder.refuse(fault);
  }
  return windowing.trigger.may_fire_early() || windowing.has_late_panes(collection.unbounded);
}

graph::CollectionId keeping_earlier_panes(graph::Builder& builder, graph::CollectionId input) {
  const ElementType& type = *builder.graph().collections[input].type;
  graph::Windowing windowing = builder.graph().collections[input].windowing;
  if (windowing.accumulating) return input;
  windowing.keeps_earlier_panes = true;
  const graph::Builder::Scope scope(builder, {.name = "KeepPanes"});
  const graph::StepId step =
      builder.add_step({.operation = graph::WindowInto{.keeps_windows = true}, .inputs = {input}});
  return builder.add_output(step, type, &windowing);
}

void throw_missing_index(std::size_t index, std::size_t size) {
  if (size == 0) throw std::out_of_range("the side input is empty");
  throw std::out_of_range("the side input has " + std::to_string(size) + " elements, so none has the index " +
                          std::to_string(index));
}

void throw_missing_key(const std::string& key) { throw std::out_of_range("the side input has no key " + key); }

void throw_duplicate_key(const std::string& key) {
  throw std::invalid_argument("the key " + key + " occurs twice; use AsMultimap, or combine each key's values first");
}

void throw_not_a_singleton(bool is_empty) {
  throw std::invalid_argument(is_empty ? "the collection is empty; give AsSingleton().with_default(value)"
                                       : "the collection has more than one element; use AsList, or combine them first");
}

}  // namespace millrace::detail
