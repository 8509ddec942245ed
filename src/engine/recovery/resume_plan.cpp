#include "engine/recovery/resume_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "engine/plan/lineage.h"

namespace millrace::engine {
namespace {

using checkpoint::Role;

class ResumePlanner {
 public:
  ResumePlanner(std::vector<StateMatch> matches, const std::vector<StateHolder>& holders, const graph::Graph& graph,
                const Plan& plan)
      : matches_(std::move(matches)), holders_(holders), graph_(graph), plan_(plan) {}

  ResumePlan plan() && {
    if (matches_.empty()) return {};
    const bool drops = std::ranges::any_of(matches_, &StateMatch::is_dropped);
    if (!plan_.streaming && drops) return start_afresh("--drop_state discards part of its work");

    find_stages_to_recompute();
    for (const StateMatch& match : matches_) {
      // What is computed again for another reason may have changed. A step without state is no such reason by itself,
      // since it may be a renamed one, and a source's changed input needs the user's word.
      const bool is_moot =
          match.is_dropped || (match.holder != nullptr && dropped_stages_.contains(match.holder->stage));
      if (match.refusal && !is_moot) throw PipelineError(match.refusal->details());
    }
    for (const Recomputation& each : recomputations_) {
      if (!plan_.streaming) return start_afresh(each.reason);
      refuse_unasked_replay(each);
    }
    for (const StateHolder& holder : holders_) {
      if (holder.role == Role::kImpulse && !is_kept(find_match(holder))) refuse_double_count(holder);
    }

    ResumePlan resume{.warnings = list_warnings()};
    for (StateMatch& match : matches_) {
      if (is_kept(&match)) resume.kept.push_back(std::move(match));
    }
    return resume;
  }

 private:
  /// A bounded part of the job, some of whose sources must be read again.
  struct Recomputation {
    std::set<StageId> stages;
    std::string reason;
    const StateMatch* impulse;  ///< One of those sources.
  };

  static ResumePlan start_afresh(const std::string& reason) {
    return {.starts_afresh = true, .warnings = {fmt::format("the job starts again from its input, since {}", reason)}};
  }

  const StateMatch* find_match(const StateHolder& holder) const {
    const auto found = std::ranges::find(matches_, &holder, &StateMatch::holder);
    return found == matches_.end() ? nullptr : &*found;
  }

  bool is_kept(const StateMatch* match) const {
    return match != nullptr && match->holder != nullptr && !match->is_dropped &&
           !recomputed_stages_.contains(match->holder->stage);
  }

  /// Whether the stage is an unbounded source that a bounded step starts, once.
  bool is_started_once(StageId id) const {
    const PlannedStage& stage = plan_.stages[id];
    return stage.is_unbounded_source &&
           std::ranges::none_of(stage.producers, [this](StageId producer) { return plan_.stages[producer].streaming; });
  }

  void find_stages_to_recompute() {
    for (const StateHolder& holder : holders_) {
      const PlannedStage& stage = plan_.stages[holder.stage];
      if (stage.streaming && !is_started_once(holder.stage)) continue;
      const StateMatch* match = find_match(holder);
      const bool is_dropped = match != nullptr && match->is_dropped;
      const std::optional<std::string> reason = is_dropped ? "--drop_state asks for it" : find_gap(holder, match);
      if (!reason) continue;

      const std::set<StageId> stages = with_started_sources(
          bounded_part_of(graph_, plan_, stage.streaming ? stage.producers.front() : holder.stage));
      recomputed_stages_.insert(stages.begin(), stages.end());
      if (is_dropped) dropped_stages_.insert(stages.begin(), stages.end());
      const auto has_fired = std::ranges::find_if(matches_, [&stages](const StateMatch& each) {
        return each.saved->role == Role::kImpulse && each.holder != nullptr && stages.contains(each.holder->stage);
      });
      if (has_fired != matches_.end()) recomputations_.push_back({stages, *reason, &*has_fired});
    }
  }

  /// Why the checkpoint lacks something that a bounded step should have seen; empty if it does not.
  std::optional<std::string> find_gap(const StateHolder& holder, const StateMatch* match) const {
    const graph::Step& step = *holder.step;
    if (holder.role != Role::kImpulse) {
      if (match != nullptr || holder.is_transient) return std::nullopt;
      return fmt::format("step {:?} is new, and needs the input that was read before", step.name);
    }
    if (match != nullptr) {
      const auto& before = match->saved->digest;
      const auto& now = holder.digest;
      if (!before || !now || before->type != now->type || before->values == now->values) return std::nullopt;
      return fmt::format("the values of {:?} have changed", source_name(step.name));
    }
    // An impulse that had yet to fire is absent too, but then nothing after it can have finished.
    const std::set<StageId> fed = downstream_of(plan_, holder.stage);
    const bool comes_too_late = std::ranges::any_of(matches_, [&](const StateMatch& each) {
      return each.holder != nullptr && fed.contains(each.holder->stage) &&
             !plan_.stages[each.holder->stage].streaming && each.saved->reached() > kMinTimestamp;
    });
    if (!comes_too_late) return std::nullopt;
    return fmt::format("the source {:?} is new, and feeds steps that have finished", source_name(step.name));
  }

  std::set<StageId> with_started_sources(std::set<StageId> stages) const {
    for (StageId id = 0; id < plan_.stages.size(); ++id) {
      if (is_started_once(id) && stages.contains(plan_.stages[id].producers.front())) stages.insert(id);
    }
    return stages;
  }

  /// A side input is simply built again. Elements that go into a stream would go there twice.
  void refuse_unasked_replay(const Recomputation& recomputation) const {
    const StageId source = recomputation.impulse->holder->stage;
    if (dropped_stages_.contains(source)) return;
    const auto is_new_source = [this](StageId id) {
      return is_started_once(id) && std::ranges::none_of(matches_, [id](const StateMatch& match) {
               return match.holder != nullptr && match.holder->stage == id;
             });
    };
    for (const StageId id : recomputation.stages) {
      for (const PlannedStage::Port& target : plan_.stages[id].targets) {
        if (plan_.stages[id].streaming || !plan_.stages[target.stage].streaming || is_new_source(target.stage))
          continue;
        throw recomputation.impulse->holder->step->error(fmt::format(
            "this source would have to be read again, since {}, but a stream has taken its elements already. Undo "
            "the change, or read the source from its start with --drop_state={:?}",
            recomputation.reason, source_name(recomputation.impulse->saved->name)));
      }
    }
  }

  /// The checkpoint's record of a source that may have read what the one at this impulse is about to read.
  const StateMatch* find_earlier_reading(const StateHolder& impulse) const {
    const SourceIdentity& source = impulse.signature.source;
    const StateMatch* own = find_match(impulse);
    if (own != nullptr && !source.is_disjoint_from(own->saved->signature.source)) return own;
    // Under another name, only a source of the same kind or description is taken to be the same one.
    const auto renamed = std::ranges::find_if(matches_, [&](const StateMatch& match) {
      const SourceIdentity& before = match.saved->signature.source;
      if (match.saved->role != Role::kImpulse || match.holder != nullptr) return false;
      return source.continues(before) ||
             (!source.kind.empty() && source.kind == before.kind && !source.is_disjoint_from(before));
    });
    return renamed == matches_.end() ? nullptr : &*renamed;
  }

  void refuse_double_count(const StateHolder& impulse) const {
    const StateMatch* earlier = find_earlier_reading(impulse);
    const std::set<StageId> fed = downstream_of(plan_, impulse.stage);
    const bool cannot_repeat = std::ranges::any_of(fed, [this](StageId id) {
      return is_started_once(id) && graph_.steps[plan_.stages[id].head].traits().shares_memory;
    });
    if (earlier == nullptr || cannot_repeat) return;

    std::string keep_positions = "Leave out that --drop_state, and undo any change that called for it";
    if (earlier->holder == nullptr) {
      keep_positions = fmt::format("In place of that --drop_state, give --rename_state={:?}",
                                   source_name(earlier->saved->name) + "=" + source_name(impulse.step->stored_name));
    }
    std::string drops;
    const StateMatch* counted = nullptr;
    for (const StateMatch& match : matches_) {
      if (match.holder == nullptr || !fed.contains(match.holder->stage)) continue;
      const PlannedStage& stage = plan_.stages[match.holder->stage];
      if (stage.streaming && stage.publishes) {
        throw impulse.step->error(fmt::format(
            "this source would be read from its start, but step {:?} has published what it gave before, which would "
            "then count twice. {}; or start afresh, with an empty checkpoint folder and without the earlier output",
            match.holder->step->name, keep_positions));
      }
      if (!is_kept(&match) || (match.saved->role != Role::kKeyed && !match.saved->has_state())) continue;
      drops += fmt::format(" --drop_state={:?}", match.saved->name);
      if (counted == nullptr) counted = &match;
    }
    if (counted == nullptr) return;
    throw impulse.step->error(
        fmt::format("this source would be read from its start, but step {:?} has taken in what it gave before, which "
                    "would then count twice. {}; or compute all its results again, by adding{}",
                    counted->holder->step->name, keep_positions, drops));
  }

  std::vector<std::string> list_warnings() const {
    std::vector<std::string> warnings;
    const auto warn = [&warnings](const graph::Step& step, const std::string& text) {
      warnings.emplace_back(step.error(text).what());
    };
    for (const Recomputation& each : recomputations_) {
      if (!dropped_stages_.contains(each.impulse->holder->stage))
        warn(*each.impulse->holder->step, "this source is read again, since " + each.reason);
    }
    for (const StateMatch& match : matches_) {
      if (match.is_dropped && match.saved->has_state())
        warnings.push_back(fmt::format("discarding the saved state of step {:?}", match.saved->name));
      if (!is_kept(&match)) continue;
      for (const std::string& field : match.lost_fields)
        warn(*match.holder->step, fmt::format("discarding the saved values of the field {}", field));
    }
    for (const StateHolder& holder : holders_) {
      if (holder.role != Role::kImpulse && !holder.is_transient && find_match(holder) == nullptr)
        warn(*holder.step, "the checkpoint has no state of this step, so it starts with none");
    }
    return warnings;
  }

  std::vector<StateMatch> matches_;
  const std::vector<StateHolder>& holders_;
  const graph::Graph& graph_;
  const Plan& plan_;

  std::vector<Recomputation> recomputations_;
  std::set<StageId> recomputed_stages_;
  std::set<StageId> dropped_stages_;  // Those of them that are computed again at the user's word.
};

}  // namespace

ResumePlan plan_resume(std::vector<StateMatch> matches, const std::vector<StateHolder>& holders,
                       const graph::Graph& graph, const Plan& plan) {
  return ResumePlanner(std::move(matches), holders, graph, plan).plan();
}

}  // namespace millrace::engine
