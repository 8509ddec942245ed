#include "beam/submit/windowing_proto.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "org/apache/beam/model/pipeline/v1/standard_window_fns.pb.h"

namespace millrace::submit {
namespace {

using google::protobuf::util::TimeUtil;
using Kind = graph::Trigger::Kind;

model::Trigger trigger_proto(const graph::Trigger& trigger);

/// Early and late firings repeat anyway, and Java refuses one that says so.
model::Trigger firings_proto(const graph::Trigger& trigger) {
  return trigger.kind == Kind::kRepeatedly ? firings_proto(trigger.children.front()) : trigger_proto(trigger);
}

model::Trigger trigger_proto(const graph::Trigger& trigger) {
  model::Trigger proto;
  const auto add_children = [&trigger](auto* composite) {
    for (const graph::Trigger& child : trigger.children) *composite->add_subtriggers() = trigger_proto(child);
  };
  switch (trigger.kind) {
    case Kind::kDefault:
      proto.mutable_default_();
      break;
    case Kind::kNever:
      proto.mutable_never();
      break;
    case Kind::kAfterWatermark: {
      auto& end = *proto.mutable_after_end_of_window();
      if (trigger.children[0].kind != Kind::kNever) *end.mutable_early_firings() = firings_proto(trigger.children[0]);
      if (trigger.children.size() > 1) *end.mutable_late_firings() = firings_proto(trigger.children[1]);
      break;
    }
    case Kind::kAfterCount:
      proto.mutable_element_count()->set_element_count(
          static_cast<int>(std::min<std::int64_t>(trigger.count, INT32_MAX)));
      break;
    case Kind::kAfterProcessingTime: {
      auto& after = *proto.mutable_after_processing_time();
      after.add_timestamp_transforms()->mutable_delay()->set_delay_millis(trigger.delay.count());
      if (trigger.alignment > Duration(0))
        after.add_timestamp_transforms()->mutable_align_to()->set_period(trigger.alignment.count());
      break;
    }
    case Kind::kRepeatedly:
      *proto.mutable_repeat()->mutable_subtrigger() = trigger_proto(trigger.children[0]);
      break;
    case Kind::kOrFinally:
      *proto.mutable_or_finally()->mutable_main() = trigger_proto(trigger.children[0]);
      *proto.mutable_or_finally()->mutable_finally() = trigger_proto(trigger.children[1]);
      break;
    case Kind::kAfterEach:
      add_children(proto.mutable_after_each());
      break;
    case Kind::kAfterFirst:
      add_children(proto.mutable_after_any());
      break;
    case Kind::kAfterAll:
      add_children(proto.mutable_after_all());
      break;
  }
  return proto;
}

model::FunctionSpec window_fn_proto(const graph::Windowing& windowing) {
  model::FunctionSpec spec;
  if (windowing.is_global()) {
    spec.set_urn("beam:window_fn:global_windows:v1");
    return spec;
  }
  const graph::StandardWindows windows = windowing.window_fn->standard().value_or(graph::StandardWindows{});
  const auto size = TimeUtil::MillisecondsToDuration(windows.size.count());
  const auto offset = TimeUtil::MillisecondsToTimestamp(windows.offset.count());
  if (windowing.is_merging()) {
    model::SessionWindowsPayload payload;
    *payload.mutable_gap_size() = size;
    spec.set_urn("beam:window_fn:session_windows:v1");
    spec.set_payload(payload.SerializeAsString());
  } else if (windows.period == windows.size) {
    // Sessions that have merged go as these, which no runner merges again. It is the worker that assigns windows.
    model::FixedWindowsPayload payload;
    *payload.mutable_size() = size;
    *payload.mutable_offset() = offset;
    spec.set_urn("beam:window_fn:fixed_windows:v1");
    spec.set_payload(payload.SerializeAsString());
  } else {
    model::SlidingWindowsPayload payload;
    *payload.mutable_size() = size;
    *payload.mutable_offset() = offset;
    *payload.mutable_period() = TimeUtil::MillisecondsToDuration(windows.period.count());
    spec.set_urn("beam:window_fn:sliding_windows:v1");
    spec.set_payload(payload.SerializeAsString());
  }
  return spec;
}

}  // namespace

model::WindowingStrategy to_proto(const graph::Windowing& windowing) {
  model::WindowingStrategy proto;
  *proto.mutable_window_fn() = window_fn_proto(windowing);
  *proto.mutable_trigger() = trigger_proto(windowing.trigger);
  proto.set_merge_status(windowing.is_merging() ? model::MergeStatus::NEEDS_MERGE : model::MergeStatus::NON_MERGING);
  proto.set_accumulation_mode(windowing.accumulating == true ? model::AccumulationMode::ACCUMULATING
                                                             : model::AccumulationMode::DISCARDING);
  proto.set_output_time(model::OutputTime::END_OF_WINDOW);
  if (windowing.timestamp_combiner == TimestampCombiner::kEarliest)
    proto.set_output_time(model::OutputTime::EARLIEST_IN_PANE);
  if (windowing.timestamp_combiner == TimestampCombiner::kLatest)
    proto.set_output_time(model::OutputTime::LATEST_IN_PANE);
  proto.set_closing_behavior(model::ClosingBehavior::EMIT_IF_NONEMPTY);
  proto.set_on_time_behavior(model::OnTimeBehavior::FIRE_ALWAYS);
  proto.set_allowed_lateness(windowing.lateness().count());
  return proto;
}

}  // namespace millrace::submit
