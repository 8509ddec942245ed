#include "millrace/graph/trigger.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace millrace::graph {

using enum Trigger::Kind;

Trigger Trigger::or_finally(Trigger until) const { return {kOrFinally, {*this, std::move(until)}}; }

bool Trigger::may_finish() const {
  switch (kind) {
    case kDefault:
    case kRepeatedly:
    case kNever:
      return false;
    case kAfterWatermark:
      return children.size() < 2;
    case kAfterEach:
      return std::ranges::all_of(children, &Trigger::may_finish);
    default:
      return true;
  }
}

bool Trigger::may_fire_early() const {
  switch (kind) {
    case kAfterCount:
    case kAfterProcessingTime:
      return true;
    case kAfterWatermark:
    case kAfterEach:
      return children.front().may_fire_early();
    case kAfterAll:
      return std::ranges::all_of(children, &Trigger::may_fire_early);
    default:
      return std::ranges::any_of(children, &Trigger::may_fire_early);
  }
}

bool Trigger::counts_elements() const { return count > 1 || std::ranges::any_of(children, &Trigger::counts_elements); }

Trigger Trigger::continuation() const {
  Trigger next{kind, {}, std::min<std::int64_t>(count, 1)};
  for (const Trigger& child : children) next.children.push_back(child.continuation());
  if (kind == kAfterEach) return {kRepeatedly, {{kAfterFirst, std::move(next.children)}}};
  // Its `until` would otherwise end the later grouping's window at the first pane.
  if (kind == kOrFinally) return {kRepeatedly, {std::move(next)}};
  return next;
}

std::string Trigger::fault() const {
  if (kind == kAfterCount && count < 1) return "AfterCount needs a count of at least 1";
  if (delay < Duration(0) || alignment < Duration(0))
    return "AfterProcessingTime cannot have a negative delay or period";
  if (kind >= kRepeatedly && kind != kNever && children.empty())
    return "a composite trigger needs at least one trigger";
  for (const Trigger& child : children) {
    if (std::string fault = child.fault(); !fault.empty()) return fault;
  }
  return "";
}

std::string Trigger::describe() const {
  constexpr std::array kNames{"Default",   "AfterWatermark", "AfterCount", "AfterProcessingTime", "Repeatedly",
                              "AfterEach", "AfterFirst",     "AfterAll",   "OrFinally",           "Never"};
  std::string arguments;
  if (kind == kAfterCount) arguments = fmt::to_string(count);
  if (kind == kAfterProcessingTime)
    arguments = fmt::format("{} ms, aligned to {} ms", delay.count(), alignment.count());
  for (const Trigger& child : children) arguments += (arguments.empty() ? "" : ", ") + child.describe();
  return fmt::format("{}({})", kNames.at(static_cast<std::size_t>(kind)), arguments);
}

}  // namespace millrace::graph
