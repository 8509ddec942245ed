#include "millrace/transforms/pattern_rules.h"

#include <algorithm>

namespace millrace::detail {

PatternRules::Move PatternRules::move(PatternPlace& place, ConditionTester& event) const {
  const Step& step = steps[place.step];
  const bool has_enough = place.count >= step.least;
  const Step* const next = has_enough && place.step + 1 < steps.size() ? &steps[place.step + 1] : nullptr;
  if (has_enough) {
    for (const std::size_t forbidden : step.forbidden_after) {
      if (event.meets(forbidden)) return Move::kFail;
    }
  }
  if (next != nullptr && event.meets(next->condition)) {
    place = {.step = place.step + 1};
    return Move::kTake;
  }
  if (place.count < step.most && !place.is_closed && event.meets(step.condition)) {
    ++place.count;
    return Move::kTake;
  }
  if ((step.is_consecutive && !has_enough) || (next != nullptr && next->is_next)) return Move::kFail;
  place.is_closed = step.is_consecutive;
  return Move::kSkip;
}

bool PatternRules::is_complete(const PatternPlace& place) const {
  const Step& last = steps.back();
  return is_enough(place) && last.forbidden_after.empty() && (place.count >= last.most || place.is_closed);
}

bool PatternRules::ignores_other_events() const {
  return std::ranges::none_of(steps, [](const Step& step) { return step.is_next || step.is_consecutive; });
}

/// Counts and conditions may change, as the code of any function may.
std::string PatternRules::describe() const {
  std::string text = "pattern";
  for (const Step& step : steps) {
    if (&step == &steps.front()) {
      text += " begin";
    } else {
      text += step.is_next ? " next" : " followed_by";
    }
    if (step.is_consecutive) text += " consecutively";
    if (!step.forbidden_after.empty()) text += " not_followed_by";
  }
  return text;
}

std::string PatternRules::find_fault() const {
  if (within <= Duration(0))
    return "a pattern needs a positive time limit, as in .within(5min), so that its partial matches can be freed";
  if (repeats_absence) return "not_followed_by cannot be repeated; put times() after the step that it is for";
  for (const Step& step : steps) {
    if (step.least == 0) return "a step must take at least one event";
    if (step.least > step.most) return "a step's least number of events is above its greatest";
  }
  return "";
}

PatternRules::Step& PatternRules::last_step() {
  if (!steps.back().forbidden_after.empty()) repeats_absence = true;
  return steps.back();
}

}  // namespace millrace::detail
