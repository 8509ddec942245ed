#include "engine/job/element_samples.h"

#include <utility>

namespace millrace::engine {

std::string print_for_status(const std::function<void(detail::Printer&)>& print) {
  try {
    detail::Printer out;
    print(out);
    return std::move(out).finish();
  } catch (...) {
    return "(it cannot be printed)";
  }
}

void ElementSamples::offer(graph::CollectionId collection, stage::Values& elements) {
  if (is_fresh_[collection] || elements.size() == 0 || elements.type().print == nullptr) return;
  is_fresh_[collection] = true;
  std::string text = print_for_status([&](detail::Printer& out) { elements.type().print(elements.at(0), out); });
  const detail::Lock lock(mutex_);
  texts_[collection] = std::move(text);
}

void ElementSamples::report(runner::JobStatus& status) {
  const detail::Lock lock(mutex_);
  for (const graph::Step& step : graph_.steps) {
    if (step.outputs.empty()) continue;
    status.steps[step.id].sample = texts_[step.outputs.front()];
    is_fresh_[step.outputs.front()] = false;
  }
}

}  // namespace millrace::engine
