#include "beam/submit/foreign_steps.h"

#include <map>
#include <string>

#include "beam/portable/foreign_transform.h"

namespace millrace::submit {

void replace_placeholders(const portable::Program& program, model::Pipeline& pipeline, Artifacts& artifacts) {
  std::map<graph::StepId, std::string> placeholders;
  for (const auto& [id, transform] : pipeline.components().transforms()) {
    if (transform.spec().urn() == portable::kPlaceholderUrn) placeholders[std::stoul(transform.spec().payload())] = id;
  }
  portable::UnexpandedJob job{program.graph(), program.options(), pipeline, artifacts};
  for (const auto& [number, id] : placeholders) {
    const graph::Step& step = program.graph().steps[number];
    try {
      step.as<graph::Foreign>().transform->replace(id, step, job);
    } catch (const std::exception& error) {
      throw step.error(program.options().redact(error.what()));
    }
  }
}

}  // namespace millrace::submit
