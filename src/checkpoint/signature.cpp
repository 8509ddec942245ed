#include "checkpoint/signature.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace millrace::checkpoint {
namespace {

/// In the order of `SavedTrigger::Kind`.
constexpr std::array kTriggerKinds{
    graph::Trigger::Kind::kDefault,    graph::Trigger::Kind::kAfterWatermark,
    graph::Trigger::Kind::kAfterCount, graph::Trigger::Kind::kAfterProcessingTime,
    graph::Trigger::Kind::kRepeatedly, graph::Trigger::Kind::kAfterEach,
    graph::Trigger::Kind::kAfterFirst, graph::Trigger::Kind::kAfterAll,
    graph::Trigger::Kind::kOrFinally,  graph::Trigger::Kind::kNever,
};

SavedTrigger save_trigger(const graph::Trigger& trigger) {
  const auto kind = std::ranges::find(kTriggerKinds, trigger.kind) - kTriggerKinds.begin();
  SavedTrigger saved{static_cast<SavedTrigger::Kind>(kind), trigger.count, trigger.delay, trigger.alignment};
  for (const graph::Trigger& child : trigger.children) saved.children.push_back(save_trigger(child));
  return saved;
}

graph::Trigger load_trigger(const SavedTrigger& saved) {
  graph::Trigger trigger{.kind = kTriggerKinds.at(static_cast<std::size_t>(saved.kind)),
                         .count = saved.count,
                         .delay = saved.delay,
                         .alignment = saved.alignment};
  for (const SavedTrigger& child : saved.children) trigger.children.push_back(load_trigger(child));
  return trigger;
}

std::string describe_windows(const SavedWindows& windows) {
  if (windows.kind == SavedWindows::Kind::kGlobal) return "the global window";
  if (windows.kind == SavedWindows::Kind::kCustom) return fmt::format("the windows {:?}", windows.name);
  if (windows.kind == SavedWindows::Kind::kSessions)
    return fmt::format("sessions with a gap of {} ms", windows.size.count());
  std::string text = fmt::format("windows of {} ms", windows.size.count());
  if (windows.period != windows.size) text += fmt::format(" every {} ms", windows.period.count());
  if (windows.offset != Duration(0)) text += fmt::format(", offset by {} ms", windows.offset.count());
  return text;
}

std::string describe_panes(const SavedPanes& panes) {
  std::string text;
  if (panes.already_merged) text += ", already merged";
  if (panes.trigger != SavedTrigger{}) text += ", triggered by " + load_trigger(panes.trigger).describe();
  if (panes.lateness > Duration(0)) text += fmt::format(", with {} ms of lateness", panes.lateness.count());
  if (panes.accumulating) text += ", accumulating";
  if (panes.stamp == SavedPanes::Stamp::kEarliest) text += ", stamped with the earliest time";
  if (panes.stamp == SavedPanes::Stamp::kLatest) text += ", stamped with the latest time";
  return text;
}

}  // namespace

SavedWindows SavedWindows::of(const graph::Windowing& windowing) {
  if (windowing.is_global()) return {};
  const std::optional<graph::StandardWindows> standard = windowing.window_fn->standard();
  if (!standard) return {.kind = Kind::kCustom, .name = windowing.window_fn->name()};
  if (windowing.window_fn->merging() != graph::WindowFn::Merging::kNone) return {Kind::kSessions, standard->size};
  return {Kind::kSliding, standard->size, standard->period, standard->offset};
}

SavedPanes SavedPanes::of(const graph::Windowing& windowing) {
  SavedPanes panes{.already_merged = windowing.already_merged,
                   .trigger = save_trigger(windowing.trigger),
                   .lateness = windowing.lateness(),
                   .accumulating = windowing.accumulating.value_or(false)};
  if (windowing.timestamp_combiner == TimestampCombiner::kEarliest) panes.stamp = Stamp::kEarliest;
  if (windowing.timestamp_combiner == TimestampCombiner::kLatest) panes.stamp = Stamp::kLatest;
  return panes;
}

bool Signature::continues(const Signature& saved) const {
  return kind == saved.kind && source.continues(saved.source) && combiner == saved.combiner &&
         windows == saved.windows && panes == saved.panes;
}

std::string Signature::describe() const {
  if (kind == Kind::kUnknown) return source.description;
  if (kind == Kind::kSource) return "a source of " + source.describe();
  std::string text = "elements";
  if (kind == Kind::kGroups) text = "groups";
  if (kind == Kind::kPanes) text = "panes";
  if (kind == Kind::kCells) text = "state";
  if (!combiner.empty()) text += " of " + combiner;
  return text + " in " + describe_windows(windows) + describe_panes(panes);
}

}  // namespace millrace::checkpoint
