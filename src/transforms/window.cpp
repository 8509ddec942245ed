#include "millrace/transforms/window.h"

namespace millrace::detail {

graph::CollectionId WindowSettings::add_step(graph::Builder& builder, graph::CollectionId input,
                                             std::optional<WindowFnPointer> window_fn) const {
  const graph::Collection& before = builder.graph().collections[input];
  const ElementType& type = *before.type;
  graph::Windowing windowing = before.windowing;
  if (window_fn) {
    windowing.window_fn = *window_fn;
    windowing.already_merged = false;
  }
  if (trigger) windowing.trigger = *trigger;
  if (allowed_lateness) windowing.allowed_lateness = allowed_lateness;
  if (accumulating) windowing.accumulating = accumulating;
  if (timestamp_combiner) windowing.timestamp_combiner = *timestamp_combiner;

  if (const std::string fault = windowing.trigger.fault(); !fault.empty()) builder.refuse(fault);
  if (windowing.lateness() < Duration(0) || windowing.lateness() > kMaxTimestamp.time_since_epoch()) {
    builder.refuse("the allowed lateness cannot be negative, or beyond the range of timestamps");
  }
  if (trigger && trigger->kind != Trigger::Kind::kDefault) {
    if (!windowing.accumulating) builder.refuse("with a trigger, choose .accumulating() or .discarding() panes");
    if (!windowing.allowed_lateness && !windowing.is_global())
      builder.refuse("with a trigger, choose .with_allowed_lateness(...)");
  }
  const graph::StepId step =
      builder.add_step({.operation = graph::WindowInto{.keeps_windows = !window_fn}, .inputs = {input}});
  return builder.add_output(step, type, &windowing);
}

}  // namespace millrace::detail
