#include "beam/expansion/graph_edits.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace millrace::expansion {
namespace {

/// An empty id stands for none, and stays so.
void prefix_id(const std::string& prefix, std::string* id) {
  if (!id->empty()) id->insert(0, prefix);
}

void prefix_ids(const std::string& prefix, model::Coder& coder) {
  for (std::string& id : *coder.mutable_component_coder_ids()) prefix_id(prefix, &id);
}

void prefix_ids(const std::string& prefix, model::PCollection& collection) {
  prefix_id(prefix, collection.mutable_coder_id());
  prefix_id(prefix, collection.mutable_windowing_strategy_id());
}

void prefix_ids(const std::string& prefix, model::WindowingStrategy& strategy) {
  prefix_id(prefix, strategy.mutable_window_coder_id());
  prefix_id(prefix, strategy.mutable_environment_id());
}

void prefix_ids(const std::string&, model::Environment&) {}

void prefix_ids(const std::string& prefix, model::PTransform& transform) {
  for (auto& [name, id] : *transform.mutable_inputs()) prefix_id(prefix, &id);
  for (auto& [name, id] : *transform.mutable_outputs()) prefix_id(prefix, &id);
  for (std::string& id : *transform.mutable_subtransforms()) prefix_id(prefix, &id);
  prefix_id(prefix, transform.mutable_environment_id());
  if (transform.spec().urn() != portable::urn::kParDo) return;

  model::ParDoPayload payload;
  if (!payload.ParseFromString(transform.spec().payload())) throw std::logic_error("a ParDo is malformed");
  prefix_id(prefix, payload.mutable_restriction_coder_id());
  for (auto& [name, state] : *payload.mutable_state_specs())
    prefix_id(prefix, state.mutable_bag_spec()->mutable_element_coder_id());
  for (auto& [name, family] : *payload.mutable_timer_family_specs())
    prefix_id(prefix, family.mutable_timer_family_coder_id());
  transform.mutable_spec()->set_payload(payload.SerializeAsString());
}

template <class ById>
void copy_prefixed(const std::string& prefix, const ById& from, ById* to) {
  for (const auto& [id, component] : from) {
    auto& copy = (*to)[prefix + id];
    copy = component;
    prefix_ids(prefix, copy);
  }
}

}  // namespace

model::PTransform remove_transform(model::Pipeline& pipeline, const std::string& id) {
  auto& transforms = *pipeline.mutable_components()->mutable_transforms();
  model::PTransform removed = std::move(transforms.at(id));
  transforms.erase(id);
  auto& roots = *pipeline.mutable_root_transform_ids();
  roots.erase(std::ranges::find(roots, id));
  return removed;
}

void redirect_collection(model::Components& components, const std::string& from, const std::string& to) {
  for (auto& [id, transform] : *components.mutable_transforms()) {
    for (auto* const collections : {transform.mutable_inputs(), transform.mutable_outputs()}) {
      for (auto& [name, collection] : *collections) {
        if (collection == from) collection = to;
      }
    }
  }
  components.mutable_pcollections()->erase(from);
}

model::Components with_prefixed_ids(const model::Components& components, const std::string& prefix) {
  model::Components result;
  copy_prefixed(prefix, components.coders(), result.mutable_coders());
  copy_prefixed(prefix, components.pcollections(), result.mutable_pcollections());
  copy_prefixed(prefix, components.windowing_strategies(), result.mutable_windowing_strategies());
  copy_prefixed(prefix, components.environments(), result.mutable_environments());
  copy_prefixed(prefix, components.transforms(), result.mutable_transforms());
  return result;
}

}  // namespace millrace::expansion
