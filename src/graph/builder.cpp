#include "millrace/graph/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "graph/pane_rules.h"

namespace millrace::graph {

struct Builder::State {
  std::vector<Application> open;          // Outermost first, with full names.
  std::vector<std::string> stored_names;  // Of those.
  std::map<std::string, SourceLine> names;
  std::map<std::string, std::size_t> last_counter;
  std::map<std::string, Application> claims;
  std::map<StepId, std::vector<std::string_view>> kinds;  // For each step, of the transforms that enclose it.
  bool finished = false;
};

namespace {

[[noreturn]] void refuse_application(const Application& application, std::string cause) {
  throw PipelineError(
      {.step = application.name, .source_line = to_string(application.line), .cause = std::move(cause)});
}

}  // namespace

Builder::Scope::Scope(Builder& builder, const Application& application) : builder_(builder) {
  State& state = *builder.state_;
  Application full = application;
  if (!state.open.empty()) {
    const Application& parent = state.open.back();
    full.name = parent.name + "/" + application.name;
    if (parent.built_in) {
      full.line = parent.line;
      full.built_in = true;
    }
  }
  if (state.finished) refuse_application(full, "the pipeline has already been run, so this would never run");
  if (application.name.empty()) refuse_application(full, "a step's name cannot be empty");
  if (application.name_is_default) {
    const std::string base = full.name;
    while (state.names.contains(full.name)) full.name = fmt::format("{}#{}", base, ++state.last_counter[base] + 1);
  }
  if (const auto [earlier, is_new] = state.names.emplace(full.name, full.line); !is_new) {
    refuse_application(
        full, fmt::format("this name is already used at {}; give each step its own", to_string(earlier->second)));
  }
  state.stored_names.push_back(state.open.empty() ? application.name
                                                  : state.stored_names.back() + "/" + application.name);
  state.open.push_back(std::move(full));
}

Builder::Scope::~Scope() {
  builder_.state_->open.pop_back();
  builder_.state_->stored_names.pop_back();
}

Builder::Builder() : graph_(std::make_shared<Graph>()), state_(std::make_unique<State>()) {}
Builder::~Builder() = default;

StepId Builder::add_step(Step step) {
  if (state_->open.empty()) throw PipelineError({.cause = "apply a transform with | or apply(); do not call expand()"});
  step.id = graph_->steps.size();
  step.name = state_->open.back().name;
  step.stored_name = state_->stored_names.back();
  step.transform = std::ranges::find_if(state_->open.begin(), state_->open.end() - 1, &Application::built_in)->name;
  if (auto* grouping = std::get_if<GroupByKey>(&step.operation)) grouping->combiner.insert(0, state_->open.back().kind);
  step.line = state_->open.back().line;
  if (step.id > 0 && graph_->steps.back().name == step.name) {
    refuse("apply each transform within a composite with | or apply(); do not call its expand()");
  }
  std::vector<std::string_view>& kinds = state_->kinds[step.id];
  kinds.clear();
  for (const Application& enclosing : state_->open) kinds.push_back(enclosing.kind);
  if (step.is<GroupByKey>()) {
    if (std::string fault = pane_fault(*this, step); !fault.empty()) refuse(std::move(fault));
  }
  for (const CollectionId input : step.inputs) graph_->collections[input].consumers.push_back(step.id);
  graph_->steps.push_back(std::move(step));
  return graph_->steps.back().id;
}

CollectionId Builder::add_output(StepId step, const detail::ElementType& type, const Windowing* windowing) {
  Step& producer = graph_->steps[step];
  Collection collection{.type = &type, .producer = step};
  collection.unbounded =
      producer.is_unbounded_source() ||
      std::ranges::any_of(producer.inputs, [this](CollectionId input) { return graph_->collections[input].unbounded; });
  if (windowing != nullptr) {
    collection.windowing = *windowing;
  } else if (!producer.inputs.empty()) {
    collection.windowing = graph_->collections[producer.inputs.front()].windowing;
  }
  producer.outputs.push_back(graph_->collections.size());
  graph_->collections.push_back(std::move(collection));
  return producer.outputs.back();
}

void Builder::claim(const std::string& resource) {
  const auto [owner, is_new] = state_->claims.emplace(resource, state_->open.back());
  if (is_new) return;
  refuse(fmt::format("step \"{}\" ({}) already uses {}", owner->second.name, to_string(owner->second.line), resource));
}

const Application& Builder::application() const { return state_->open.back(); }

bool Builder::is_within(StepId step, std::string_view kind) const {
  return std::ranges::count(state_->kinds.at(step), kind) != 0;
}

void Builder::refuse(std::string cause) const {
  refuse_application(state_->open.empty() ? Application{} : state_->open.back(), std::move(cause));
}

std::shared_ptr<const Graph> Builder::finish(const RunSettings& settings) {
  for (const auto& complete : std::exchange(completers_, {})) complete(*this);
  if (std::exchange(state_->finished, true)) {
    throw PipelineError({.cause = "the pipeline has already been run; build a new one to run it again"});
  }
  for (const auto& check : std::exchange(checks_, {})) check(*graph_, settings);
  return graph_;
}

}  // namespace millrace::graph
