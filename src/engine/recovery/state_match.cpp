#include "engine/recovery/state_match.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "engine/plan/lineage.h"
#include "engine/recovery/state_changes.h"
#include "millrace/base/log.h"

namespace millrace::engine {
namespace {

using checkpoint::Role;
using checkpoint::SavedStep;

/// Whether `name` is `part`, or a step within it.
bool is_within(std::string_view name, std::string_view part) {
  return name.starts_with(part) && (name.size() == part.size() || name[part.size()] == '/');
}

/// What the flags that cover a name make of it, the last flag's first; or else the name itself. A flag that was added
/// on an error's advice must not be hidden by an earlier one.
std::vector<std::string> new_names(const std::string& name, const std::vector<std::string>& renames) {
  std::vector<std::string> names;
  for (const std::string& rename : renames | std::views::reverse) {
    const std::size_t equals = rename.find('=');
    if (is_within(name, std::string_view(rename).substr(0, equals)))
      names.push_back(rename.substr(equals + 1) + name.substr(equals));
  }
  if (names.empty()) names.push_back(name);
  return names;
}

/// The values of a flag that have yet to have their effect.
std::vector<std::string> unspent(std::string_view flag, const std::vector<std::string>& given,
                                 const std::vector<std::string>& spent) {
  std::vector<std::string> rest;
  for (const std::string& value : given) {
    if (std::ranges::count(spent, value) == 0) {
      rest.push_back(value);
    } else {
      log(LogLevel::kWarning,
          fmt::format("--{}={:?} has had its effect; to apply it again, first start the job once without it", flag,
                      value));
    }
  }
  return rest;
}

std::string advise_drop(const std::string& name, Role role, const Plan& plan) {
  std::string_view effect = "discard all of the step's state";
  if (role == Role::kImpulse) effect = "read the source from its start";
  if (!plan.streaming) effect = "start the job again from its input";
  return fmt::format("{} with --drop_state={:?}", effect, role == Role::kImpulse ? source_name(name) : name);
}

class Matcher {
 public:
  Matcher(const ReadableCheckpoint& saved, const std::vector<StateHolder>& holders, const Plan& plan,
          const InputFiles& input_files, const PipelineOptions& options)
      : checkpoint_(saved), holders_(holders), plan_(plan), input_files_(input_files), options_(options) {}

  std::vector<StateMatch> match_all() {
    const checkpoint::Manifest& manifest = checkpoint_.manifest;
    if (manifest.steps.empty()) return {};
    const std::vector<std::string> renames = unspent("rename_state", options_.rename_state, manifest.renames);
    const std::vector<std::string> drops = unspent("drop_state", options_.drop_state, manifest.drops);

    std::vector<StateMatch> matches;
    for (const SavedStep& saved : manifest.steps) {
      StateMatch match{.saved = &saved, .holder = find_holder(saved, renames)};
      if (match.holder == nullptr) match.holder = find_holder(saved, options_.rename_state);
      match.is_dropped = is_within_any(saved.name, drops);
      if (!match.is_dropped && match.holder != nullptr && !claimed_.insert(match.holder).second)
        throw match.holder->step->error("--rename_state gives this step the state of two");
      matches.push_back(std::move(match));
    }
    for (StateMatch& match : matches) {
      if (match.is_dropped) {
        // A renamed step has taken its place.
        if (claimed_.contains(match.holder)) match.holder = nullptr;
        continue;
      }
      check(match);
      if (match.refusal && is_within_any(match.saved->name, options_.drop_state)) match.is_dropped = true;
    }
    return matches;
  }

 private:
  const StateHolder* find_holder(const SavedStep& saved, const std::vector<std::string>& renames) const {
    for (const std::string& name : new_names(saved.name, renames)) {
      const auto found = std::ranges::find_if(
          holders_, [&](const StateHolder& each) { return each.name == name && each.role == saved.role; });
      if (found != holders_.end()) return &*found;
    }
    return nullptr;
  }

  void check(StateMatch& match) const {
    const SavedStep& saved = *match.saved;
    if (saved.step_names && (match.holder == nullptr || match.holder->step_names != saved.step_names)) {
      match.refusal = refuse_unnamed_queue(saved);
      return;
    }
    if (match.holder == nullptr) {
      if (saved.has_state()) match.refusal = refuse_orphan(saved);
      return;
    }
    const graph::Step& step = *match.holder->step;
    StateChanges changes = compare_state(saved, *match.holder, options_);
    match.evolutions = std::move(changes.evolutions);
    match.lost_fields = std::move(changes.lost_fields);
    if (changes.refusal) {
      match.refusal =
          step.error(fmt::format("{}, or {}", *changes.refusal, advise_drop(saved.name, saved.role, plan_)));
    } else if (saved.role == Role::kImpulse && !saved.parts.empty()) {
      match.files = read_files(saved.parts.front().blob);
      if (const std::optional<std::string> change = input_files_.find_change(match.holder->stage, *match.files))
        match.refusal = step.error(refuse_changed_input(*change, saved.name, plan_));
    }
  }

  InputFiles::List read_files(const checkpoint::Blob& blob) const {
    std::string bytes;
    checkpoint_.folder.read(blob, [&bytes](std::string_view piece) { bytes += piece; });
    Decoder in(bytes);
    return decode<InputFiles::List>(in);
  }

  PipelineError refuse_unnamed_queue(const SavedStep& saved) const {
    return PipelineError(
        {.cause = fmt::format("the checkpoint has elements that were waiting in {:?}. Only a counter tells that step "
                              "from another, and the job's steps have changed, so they might go to the wrong one. "
                              "Resume with the earlier program, and stop it once it has caught up; or {}",
                              saved.name, advise_drop(saved.name, Role::kQueued, plan_))});
  }

  PipelineError refuse_orphan(const SavedStep& saved) const {
    const std::string gone = outermost_gone(saved.name);
    return PipelineError(
        {.cause = fmt::format("the checkpoint has state of step {:?}, but no step of that name keeps such "
                              "state now. If it was renamed, give --rename_state={}. If not, {}",
                              saved.name, guess_rename(saved, gone.size()).value_or(fmt::format("{:?}", gone + "=NEW")),
                              advise_drop(gone, Role::kKeyed, plan_))});
  }

  /// The outermost composite around a step that no longer has any state in it, or else the step itself.
  std::string outermost_gone(const std::string& name) const {
    for (std::size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
      const auto is_inside = [part = name.substr(0, end)](const StateHolder& holder) {
        return !holder.is_transient && is_within(holder.name, part);
      };
      if (std::ranges::none_of(holders_, is_inside)) return name.substr(0, end);
    }
    return name;
  }

  /// The quoted OLD=NEW that would give the state to the one step which has none and is otherwise alike. OLD is the
  /// outermost composite that will do, of at least `least` characters.
  std::optional<std::string> guess_rename(const SavedStep& saved, std::size_t least) const {
    const std::string& name = saved.name;
    for (std::size_t end = least; end <= name.size(); ++end) {
      if (end != name.size() && name[end] != '/') continue;
      const std::string_view inner = std::string_view(name).substr(end);
      std::vector<std::string> candidates;
      for (const StateHolder& holder : holders_) {
        const std::string& other = holder.name;
        if (!claimed_.contains(&holder) && holder.role == saved.role && other.ends_with(inner) &&
            holder.signature.continues(saved.signature))
          candidates.push_back(other.substr(0, other.size() - inner.size()));
      }
      if (candidates.size() == 1) return fmt::format("{:?}", name.substr(0, end) + "=" + candidates.front());
    }
    return std::nullopt;
  }

  ReadableCheckpoint checkpoint_;
  const std::vector<StateHolder>& holders_;
  const Plan& plan_;
  const InputFiles& input_files_;
  const PipelineOptions& options_;
  std::set<const StateHolder*> claimed_;
};

}  // namespace

bool is_within_any(std::string_view name, const std::vector<std::string>& parts) {
  return std::ranges::any_of(parts, [name](const std::string& part) { return is_within(name, part); });
}

std::vector<StateMatch> match_state(const ReadableCheckpoint& saved, const std::vector<StateHolder>& holders,
                                    const Plan& plan, const InputFiles& input_files, const PipelineOptions& options) {
  return Matcher(saved, holders, plan, input_files, options).match_all();
}

std::string refuse_changed_input(const std::string& change, const std::string& impulse, const Plan& plan) {
  return fmt::format("{} since the checkpoint, so going on would mix the old input with the new. You can {}", change,
                     advise_drop(impulse, Role::kImpulse, plan));
}

}  // namespace millrace::engine
