#include "graph/pane_rules.h"

#include <fmt/format.h>

#include <set>
#include <string_view>
#include <vector>

namespace millrace::graph {
namespace {

constexpr std::string_view kEmitOnce = ".triggering(Never()).discarding(), which emits a window once, as it expires";

/// A grouping step, by what its panes mean.
class Grouping {
 public:
  Grouping(const Builder& builder, const Step& step)
      : builder_(builder), step_(step), input_(builder.graph().collections[step.inputs.front()]) {}

  const std::string& name() const { return step_.transform; }
  const Windowing& windowing() const { return input_.windowing; }
  bool has_several_panes() const { return windowing().has_several_panes(input_.unbounded); }
  bool accumulates() const { return windowing().accumulating == true; }
  bool has_mode() const { return windowing().accumulating.has_value(); }

  bool is_in(std::string_view transform) const { return builder_.is_within(step_.id, transform); }
  bool is_combine() const { return step_.as<GroupByKey>().combiner != "GroupByKey"; }
  bool is(std::string_view combine) const { return step_.as<GroupByKey>().combiner == combine && !is_in("Latest"); }

  /// In these views, a later value takes the place of an earlier one.
  bool is_view_of_latest() const { return is_in("AsMap") || is_in("AsSingleton"); }
  bool is_view() const { return is_view_of_latest() || is_in("AsList") || is_in("AsMultimap"); }

 private:
  const Builder& builder_;
  const Step& step_;
  const Collection& input_;
};

/// The groupings whose panes reach this one, and that have several for a window.
std::vector<Grouping> groupings_before(const Builder& builder, const Step& grouping) {
  const Graph& graph = builder.graph();
  std::vector<Grouping> found;
  std::set<StepId> seen;
  for (std::vector<CollectionId> pending = grouping.inputs; !pending.empty();) {
    const Step& step = graph.steps[graph.collections[pending.back()].producer];
    pending.pop_back();
    if (!seen.insert(step.id).second || step.traits().reads_pane) continue;
    if (step.is<GroupByKey>()) {
      const Grouping earlier(builder, step);
      if (earlier.has_several_panes()) found.push_back(earlier);
      if (earlier.is_combine()) continue;
    } else if (step.keyed_logic() != nullptr && !builder.is_within(step.id, "GroupIntoBatches")) {
      continue;
    }
    pending.insert(pending.end(), step.inputs.begin(), step.inputs.end());
  }
  return found;
}

/// Whether `later` is right though it gets each of `earlier`'s running results.
bool tolerates_repeats(const Grouping& earlier, const Grouping& later) {
  if (later.is_view()) return later.is_view_of_latest() || !later.accumulates();
  if (later.is("Distinct")) return true;
  if (later.is("Max")) return earlier.is("Max") || earlier.is("Count");
  if (later.is("Min")) return earlier.is("Min");
  // This one only passes the panes on.
  return !later.is_combine() && !later.is_in("CoGroupByKey") && later.has_several_panes() && !later.accumulates();
}

/// Whether `later` is right though it gets each of `earlier`'s results in parts.
bool tolerates_parts(const Grouping& earlier, const Grouping& later) {
  if (later.is_view()) return false;
  if (!earlier.is_combine() || later.is("Distinct")) return true;
  if (!later.is_combine()) return !later.is_in("CoGroupByKey");
  if (later.is("Sum")) return earlier.is("Sum") || earlier.is("Count");
  for (const std::string_view combine : {"Max", "Min", "Combine"}) {
    if (later.is(combine)) return earlier.is(combine);
  }
  return false;
}

std::string fault_of_own_panes(const Grouping& grouping) {
  if (!grouping.has_several_panes()) return "";
  const bool merges = grouping.windowing().is_merging();
  if (grouping.is("Distinct") && merges) {
    return fmt::format(
        "these windows merge and have several panes, so a value would come again each time that its window grew; give "
        "the WindowInto {}",
        kEmitOnce);
  }
  if (grouping.is_in("Join") && merges && !grouping.accumulates()) {
    return fmt::format(
        "these windows merge and have several panes, so values in different panes would never be paired; give the "
        "WindowInto .accumulating(), or {}",
        kEmitOnce);
  }
  if (grouping.is_in("CoGroupByKey") && !grouping.is_in("Join") && !grouping.has_mode()) {
    return "with allowed lateness, a late value comes in a pane of its own; give the WindowInto .accumulating() to "
           "get it with its key's earlier values, or .discarding() to get it alone";
  }
  return "";
}

}  // namespace

std::string pane_fault(const Builder& builder, const Step& grouping) {
  const Grouping later(builder, grouping);
  for (const Grouping& earlier : groupings_before(builder, grouping)) {
    if (earlier.accumulates() && !tolerates_repeats(earlier, later)) {
      return fmt::format(
          "step \"{}\" accumulates, so each of its panes repeats the one before, and this step would count them all. "
          "For sums and counts, make that step's WindowInto .discarding(), and put WindowInto().accumulating() "
          "between the two. Otherwise give it {}; or pick the panes that you want in a step that takes a Pane",
          earlier.name(), kEmitOnce);
    }
    if (!earlier.has_mode() && !tolerates_parts(earlier, later)) {
      return fmt::format(
          "with allowed lateness, step \"{}\" gives a result for late elements alone, which this step would take for "
          "the whole. Give that step's WindowInto {}{}; or .discarding() if each part is meant to stand alone",
          earlier.name(), later.is_view_of_latest() ? ".accumulating(); or " : "", kEmitOnce);
    }
  }
  return fault_of_own_panes(later);
}

}  // namespace millrace::graph
