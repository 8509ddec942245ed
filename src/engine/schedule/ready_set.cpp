#include "engine/schedule/ready_set.h"

#include <algorithm>

#include "engine/schedule/policy.h"

namespace millrace::engine {
namespace {

bool only_lists_input(const Plan& plan, const PlannedStage& stage) {
  const auto is_source = [&plan](const PlannedStage::Port& port) {
    return plan.stages[port.stage].root == Root::kSplittable;
  };
  return !stage.targets.empty() && std::ranges::all_of(stage.targets, is_source);
}

std::vector<StageId> in_order_of_priority(const Plan& plan) {
  std::vector<StageId> stages(plan.order.rbegin(), plan.order.rend());
  if (plan.streaming) return stages;
  // Stages that only list input for sources run first, so that a batch job knows its total size before it reads.
  std::ranges::stable_partition(stages, [&plan](StageId id) { return only_lists_input(plan, plan.stages[id]); });
  return stages;
}

}  // namespace

ReadySet::ReadySet(const Plan& plan, TaskChooser* chooser)
    : is_streaming_(plan.streaming), chooser_(chooser), priority_(in_order_of_priority(plan)) {
  entries_.reserve(plan.stages.size());
  for (const PlannedStage& stage : plan.stages) {
    entries_.push_back(
        {.place = not_ready_.insert(not_ready_.end(), entries_.size()),
         .takes_turns = plan.streaming && (stage.is_unbounded_source || !stage.streaming),
         .is_batch_source = !plan.streaming && stage.root == Root::kSplittable && !only_lists_input(plan, stage)});
  }
}

void ReadySet::update(StageId id, const Offer& offer, SteadyTime now) {
  Entry& entry = entries_[id];
  if (offer.has_foreground && !entry.is_in_line) {
    line_of(entry).splice(line_of(entry).end(), not_ready_, entry.place);
    entry.since = now;
  } else if (!offer.has_foreground && entry.is_in_line) {
    not_ready_.splice(not_ready_.end(), line_of(entry), entry.place);
  }
  if (entry.is_batch_source && (entry.is_in_line != offer.has_foreground || entry.source_size != offer.source_size)) {
    sources_by_size_.erase({entry.source_size, id});
    entry.source_size = offer.source_size;
    if (offer.has_foreground) sources_by_size_.emplace(entry.source_size, id);
  }
  entry.is_in_line = offer.has_foreground;
  by_priority_.set(id, offer.has_foreground && !entry.takes_turns && !entry.is_batch_source);
  deferred_.set(id, offer.has_deferred);
  background_.set(id, offer.has_background);

  if (offer.deadline == entry.deadline) return;
  if (entry.deadline != kNever) deadlines_.erase({entry.deadline, id});
  entry.deadline = offer.deadline;
  if (entry.deadline != kNever) deadlines_.emplace(entry.deadline, id);
}

void ReadySet::note_served(StageId id, SteadyTime now) {
  Entry& entry = entries_[id];
  if (!entry.is_in_line) return;
  line_of(entry).splice(line_of(entry).end(), line_of(entry), entry.place);
  entry.since = now;
}

std::optional<StageId> ReadySet::foreground(SteadyTime now) const {
  if (const std::optional<StageId> id = overruled()) return id;
  if (const std::optional<StageId> id = longest_passed_over(now)) return id;
  if (!by_priority_.empty()) return by_priority_.first();
  if (!sources_by_size_.empty()) return sources_by_size_.begin()->second;
  if (!taking_turns_.empty()) return taking_turns_.front();
  return std::nullopt;
}

std::optional<StageId> ReadySet::overruled() const {
  if (chooser_ == nullptr) return std::nullopt;
  std::vector<StageId> all(in_order_of_arrival_.begin(), in_order_of_arrival_.end());
  all.insert(all.end(), taking_turns_.begin(), taking_turns_.end());
  const std::optional<std::size_t> choice = all.empty() ? std::nullopt : chooser_->choose(all.size());
  if (!choice) return std::nullopt;
  return all[*choice];
}

std::optional<StageId> ReadySet::longest_passed_over(SteadyTime now) const {
  if (!is_streaming_) return std::nullopt;
  std::optional<StageId> found;
  SteadyTime earliest = now - kLongestPassedOver;
  for (const Line* line : {&in_order_of_arrival_, &taking_turns_}) {
    if (line->empty() || entries_[line->front()].since >= earliest) continue;
    found = line->front();
    earliest = entries_[line->front()].since;
  }
  return found;
}

std::optional<StageId> ReadySet::take_expired(SteadyTime now) {
  if (next_deadline() > now) return std::nullopt;
  const StageId id = deadlines_.begin()->second;
  deadlines_.erase(deadlines_.begin());
  entries_[id].deadline = kNever;
  return id;
}

}  // namespace millrace::engine
