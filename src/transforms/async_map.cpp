#include "millrace/transforms/async_map.h"

#include <fmt/format.h>

namespace millrace::detail {

std::vector<graph::CollectionId> AsyncSettings::add_step(const PBegin& pipeline, graph::CollectionId input,
                                                         std::shared_ptr<const stage::AsyncLogic> logic,
                                                         const ElementType& output, const ElementType& failure) const {
  constexpr std::size_t kMostCalls = 100'000;
  constexpr double kLeastRate = 1e-6;
  graph::Builder& builder = builder_of(pipeline);
  if (options.most_in_flight == 0 || options.most_in_flight > kMostCalls)
    builder.refuse(fmt::format("the limit on calls must be from 1 to {}, not {}", kMostCalls, options.most_in_flight));
  if (options.calls_per_second && !(*options.calls_per_second >= kLeastRate))
    builder.refuse(fmt::format("the rate must be positive, not {}", *options.calls_per_second));
  if (options.timeout <= Duration(0) || options.timeout > std::chrono::days(365))
    builder.refuse("the time-out must be positive, and at most a year");
  if (options.retries && options.retries->attempts < 1) builder.refuse("there must be at least one attempt");

  const ElementwiseSettings settings{.options = {.failures = failures}};
  const graph::StepId step = settings.add_step(
      pipeline, input, &output, {.factory = logic, .async = std::move(logic), .traits = {.uses_bundles = true}});
  std::vector<graph::CollectionId> outputs{builder.add_output(step, output)};
  if (failures) outputs.push_back(builder.add_output(step, failure));
  return outputs;
}

}  // namespace millrace::detail
