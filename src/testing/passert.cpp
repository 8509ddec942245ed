#include "millrace/testing/passert.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>

namespace millrace::detail {
namespace {

constexpr std::string_view kMetricNamespace = "millrace.testing";
constexpr std::string_view kPassedMetric = "assertions_passed";

std::string listing(std::string_view title, const std::vector<std::string>& elements) {
  constexpr std::size_t kMostShown = 20;
  if (elements.empty()) return "";
  std::map<std::string_view, std::size_t> counts;
  for (const std::string& element : elements) ++counts[element];
  std::string text = fmt::format("\n  {} ({}):", title, elements.size());
  std::size_t shown = 0;
  for (const auto& [element, count] : counts) {
    if (shown++ == kMostShown) return text + "\n    ...";
    text += fmt::format("\n    {}{}", element, count == 1 ? "" : fmt::format(" ({} times)", count));
  }
  return text;
}

}  // namespace

void Difference::throw_unless_empty() const {
  if (missing.empty() && unexpected.empty()) return;
  throw std::runtime_error(fmt::format("expected {} element{}, and found {}{}{}", expected_count,
                                       expected_count == 1 ? "" : "s", actual_count, listing("missing", missing),
                                       listing("unexpected", unexpected)));
}

void throw_unsatisfied(const std::string& contents) {
  throw std::runtime_error("the predicate is false for " + contents);
}

void note_assertion_passed() { Counter(kMetricNamespace, kPassedMetric).inc(); }

void require_assertions_passed(const graph::Graph& graph, const MetricResults& metrics) {
  for (const graph::Step& step : graph.steps) {
    const auto is_its_pass = [&step](const MetricResult<std::int64_t>& counter) {
      return counter.step == step.name && counter.name_space == kMetricNamespace && counter.name == kPassedMetric;
    };
    if (step.name.ends_with(std::string("/") + kAssertionStepName) &&
        std::ranges::none_of(metrics.counters, is_its_pass)) {
      throw step.error("this assertion never ran");
    }
  }
}

}  // namespace millrace::detail
