#include "engine/recovery/state_changes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace millrace::engine {
namespace {

using detail::Evolution;
using detail::StoredCoder;

/// Like a fingerprint, with the names of fields.
std::string describe_with_names(const StoredCoder& coder) {
  if (coder.components.empty()) return coder.name;
  std::vector<std::string> parts;
  parts.reserve(coder.components.size());
  for (std::size_t i = 0; i < coder.components.size(); ++i)
    parts.push_back((coder.fields.empty() ? "" : coder.fields[i] + ":") + describe_with_names(coder.components[i]));
  return fmt::format("{}<{}>", coder.name, fmt::join(parts, ","));
}

bool has_names(const StoredCoder& coder) {
  return !coder.fields.empty() || std::ranges::any_of(coder.components, has_names);
}

std::string advise_rename(const Evolution::Obstacle& obstacle) {
  return fmt::format("If it was renamed, give --rename_field={}={}", obstacle.field, obstacle.successor);
}

/// Saved state is sorted and divided by its keys' bytes, so those must stay as they are.
std::optional<std::string> refuse_key(const StoredCoder& before, const CoderTree& now, const PipelineOptions& options) {
  const bool has_same_shape = before.fingerprint() == now.fingerprint();
  if (has_same_shape && !has_names(before)) return std::nullopt;
  const Evolution evolution(before, now, {.renamed = options.rename_field});
  if (evolution.is_unchanged()) return std::nullopt;
  const std::string change = fmt::format("the checkpoint has keys of {}, but they are now {}",
                                         describe_with_names(before), describe_with_names(StoredCoder::of(now)));
  const std::optional<Evolution::Obstacle>& obstacle = evolution.obstacle();
  if (has_same_shape && obstacle && !obstacle->successor.empty())
    return fmt::format("{}. {}. Otherwise undo the change", change, advise_rename(*obstacle));
  return change + "; a key's fields cannot be added, removed or reordered. Undo the change";
}

std::string refuse_type(const std::string& schema, const StoredCoder& before, const CoderTree& now,
                        const Evolution::Obstacle& obstacle) {
  const std::string change = fmt::format("the checkpoint has its {} as {}, but the type is now {}: {}", schema,
                                         before.fingerprint(), now.fingerprint(), obstacle.cause);
  if (obstacle.field.empty()) return change + ". Undo the change";
  const std::string drop = fmt::format("discard that field's values with --drop_field={}", obstacle.field);
  if (obstacle.successor.empty()) return fmt::format("{}. Undo the change, or {}", change, drop);
  return fmt::format("{}. {}. If not, {}", change, advise_rename(obstacle), drop);
}

}  // namespace

StateChanges compare_state(const checkpoint::SavedStep& saved, const StateHolder& holder,
                           const PipelineOptions& options) {
  if (!saved.has_state()) return {};
  if (!holder.signature.continues(saved.signature)) {
    return {.refusal = fmt::format("the checkpoint has {}, but the step now has {}. Undo the change",
                                   saved.signature.describe(), holder.signature.describe())};
  }
  StateChanges changes;
  if (saved.key && holder.key) changes.refusal = refuse_key(*saved.key, *holder.key, options);
  if (changes.refusal) return changes;
  for (const auto& [name, before] : saved.schemas) {
    const auto now = holder.schemas.find(name);
    if (now == holder.schemas.end())
      return {.refusal = fmt::format("the checkpoint has its {}, which the step no longer has. Undo the change", name)};
    Evolution evolution(before, now->second, {options.rename_field, options.drop_field});
    if (const auto& obstacle = evolution.obstacle())
      return {.refusal = refuse_type(name, before, now->second, *obstacle)};
    changes.lost_fields.insert(changes.lost_fields.end(), evolution.lost_fields().begin(),
                               evolution.lost_fields().end());
    if (!evolution.is_unchanged()) changes.evolutions.emplace(name, std::move(evolution));
  }
  return changes;
}

}  // namespace millrace::engine
