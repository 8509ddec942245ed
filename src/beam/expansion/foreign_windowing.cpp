#include "beam/expansion/foreign_windowing.h"

#include <google/protobuf/util/time_util.h>

#include "millrace/transforms/window_fns.h"
#include "org/apache/beam/model/pipeline/v1/standard_window_fns.pb.h"

namespace millrace::expansion {
namespace {

using google::protobuf::util::TimeUtil;
using graph::Trigger;

Duration length(const google::protobuf::Duration& proto) { return Duration(TimeUtil::DurationToMilliseconds(proto)); }
Duration offset(const google::protobuf::Timestamp& proto) { return Duration(TimeUtil::TimestampToMilliseconds(proto)); }

detail::WindowFnPointer read_window_fn(const model::FunctionSpec& spec, const graph::Builder& builder) {
  model::FixedWindowsPayload fixed;
  model::SlidingWindowsPayload sliding;
  model::SessionWindowsPayload sessions;
  if (spec.urn() == "beam:window_fn:global_windows:v1") return nullptr;
  if (spec.urn() == "beam:window_fn:fixed_windows:v1" && fixed.ParseFromString(spec.payload()))
    return detail::make_window_fn(builder, FixedWindows(length(fixed.size()), offset(fixed.offset())));
  if (spec.urn() == "beam:window_fn:sliding_windows:v1" && sliding.ParseFromString(spec.payload())) {
    return detail::make_window_fn(
        builder, SlidingWindows(length(sliding.size()), length(sliding.period()), offset(sliding.offset())));
  }
  if (spec.urn() == "beam:window_fn:session_windows:v1" && sessions.ParseFromString(spec.payload()))
    return detail::make_window_fn(builder, Sessions(length(sessions.gap_size())));
  builder.refuse("the input has windows of its own kind; only global, fixed, sliding and session windows cross to C++");
}

Trigger read_trigger(const model::Trigger& proto);

template <class Composite>
Trigger read_composite(Trigger::Kind kind, const Composite& proto) {
  Trigger trigger{.kind = kind};
  for (const model::Trigger& child : proto.subtriggers()) trigger.children.push_back(read_trigger(child));
  return trigger;
}

Trigger read_after_watermark(const model::Trigger::AfterEndOfWindow& proto) {
  Trigger trigger{.kind = Trigger::Kind::kAfterWatermark, .children = {{.kind = Trigger::Kind::kNever}}};
  if (proto.has_early_firings()) trigger.children.front() = read_trigger(proto.early_firings());
  if (proto.has_late_firings()) trigger.children.push_back(read_trigger(proto.late_firings()));
  return trigger;
}

Trigger read_after_processing_time(const model::Trigger::AfterProcessingTime& proto) {
  Trigger trigger{.kind = Trigger::Kind::kAfterProcessingTime};
  for (const model::TimestampTransform& each : proto.timestamp_transforms()) {
    trigger.delay += Duration(each.delay().delay_millis());
    if (each.has_align_to()) trigger.alignment = Duration(each.align_to().period());
  }
  return trigger;
}

Trigger read_trigger(const model::Trigger& proto) {
  using enum Trigger::Kind;
  switch (proto.trigger_case()) {
    case model::Trigger::kAfterAll:
      return read_composite(kAfterAll, proto.after_all());
    case model::Trigger::kAfterAny:
      return read_composite(kAfterFirst, proto.after_any());
    case model::Trigger::kAfterEach:
      return read_composite(kAfterEach, proto.after_each());
    case model::Trigger::kAfterEndOfWindow:
      return read_after_watermark(proto.after_end_of_window());
    case model::Trigger::kAfterProcessingTime:
      return read_after_processing_time(proto.after_processing_time());
    case model::Trigger::kAfterSynchronizedProcessingTime:
      return {.kind = kAfterProcessingTime};
    case model::Trigger::kAlways:
      return {.kind = kRepeatedly, .children = {{.kind = kAfterCount, .count = 1}}};
    case model::Trigger::kElementCount:
      return {.kind = kAfterCount, .count = proto.element_count().element_count()};
    case model::Trigger::kNever:
      return {.kind = kNever};
    case model::Trigger::kOrFinally:
      return read_trigger(proto.or_finally().main()).or_finally(read_trigger(proto.or_finally().finally()));
    case model::Trigger::kRepeat:
      return {.kind = kRepeatedly, .children = {read_trigger(proto.repeat().subtrigger())}};
    default:
      return {};
  }
}

}  // namespace

graph::Windowing read_windowing(const model::WindowingStrategy& strategy, const graph::Builder& builder) {
  graph::Windowing windowing{.window_fn = read_window_fn(strategy.window_fn(), builder),
                             .trigger = read_trigger(strategy.trigger()),
                             .allowed_lateness = Duration(strategy.allowed_lateness()),
                             .accumulating = strategy.accumulation_mode() == model::AccumulationMode::ACCUMULATING,
                             .already_merged = strategy.merge_status() == model::MergeStatus::ALREADY_MERGED};
  if (strategy.output_time() == model::OutputTime::EARLIEST_IN_PANE)
    windowing.timestamp_combiner = TimestampCombiner::kEarliest;
  if (strategy.output_time() == model::OutputTime::LATEST_IN_PANE)
    windowing.timestamp_combiner = TimestampCombiner::kLatest;
  return windowing;
}

}  // namespace millrace::expansion
