#include "beam/submit/proto_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "beam/portable/plan.h"
#include "beam/submit/windowing_proto.h"
#include "millrace/base/hash.h"

namespace millrace::submit {
namespace {

constexpr const char* kEnvironmentId = "millrace";

}  // namespace

ProtoBuilder::ProtoBuilder(const model::Environment& environment) : components_(*pipeline_.mutable_components()) {
  (*components_.mutable_environments())[kEnvironmentId] = environment;
}

std::string ProtoBuilder::add_coder(const std::string& name, const std::vector<std::string>& components) {
  std::string id = components.empty() ? name : fmt::format("{}_of_{}", name, fmt::join(components, "_"));
  model::Coder& coder = (*components_.mutable_coders())[id];
  coder.mutable_spec()->set_urn(fmt::format("beam:coder:{}:v1", name));
  coder.mutable_component_coder_ids()->Assign(components.begin(), components.end());
  return id;
}

std::string ProtoBuilder::coder(Form form) {
  if (form == Form::kNumber) return add_coder("varint");
  std::string bytes = add_coder("bytes");
  if (form == Form::kBytes) return bytes;
  return add_coder("kv", {bytes, form == Form::kPair ? bytes : add_coder("iterable", {bytes})});
}

std::string ProtoBuilder::window_coder(const graph::Windowing& windowing) {
  return add_coder(windowing.is_global() ? "global_window" : "interval_window");
}

std::string ProtoBuilder::timer_coder(const graph::Windowing& windowing) {
  return add_coder("timer", {coder(Form::kBytes), window_coder(windowing)});
}

model::WindowingStrategy ProtoBuilder::strategy_of(const graph::Windowing& windowing) {
  model::WindowingStrategy strategy = to_proto(windowing);
  strategy.set_window_coder_id(window_coder(windowing));
  strategy.set_environment_id(kEnvironmentId);
  return strategy;
}

std::string ProtoBuilder::add_strategy(const model::WindowingStrategy& strategy) {
  const std::string& id =
      strategy_ids_.try_emplace(strategy.SerializeAsString(), fmt::format("w{}", strategy_ids_.size())).first->second;
  (*components_.mutable_windowing_strategies())[id] = strategy;
  return id;
}

std::string ProtoBuilder::id_of(char kind, const std::string& name) {
  return fmt::format("{}{:016x}", kind, detail::hash_bytes(name));
}

std::string ProtoBuilder::add_collection(const std::string& name, model::PCollection collection) {
  std::string id = id_of('c', name);
  // Only a step that is named like a part of another could clash.
  while (components_.pcollections().contains(id)) id = id_of('c', id);
  collection.set_unique_name(id);
  (*components_.mutable_pcollections())[id] = std::move(collection);
  return id;
}

std::string ProtoBuilder::add_collection(const std::string& name, Form form, const graph::Windowing& windowing,
                                         bool unbounded) {
  model::PCollection collection;
  collection.set_coder_id(coder(form));
  collection.set_windowing_strategy_id(add_strategy(strategy_of(windowing)));
  collection.set_is_bounded(unbounded ? model::IsBounded::UNBOUNDED : model::IsBounded::BOUNDED);
  return add_collection(name, std::move(collection));
}

model::PTransform& ProtoBuilder::add_transform(const std::string& name, std::string_view urn) {
  std::string id = id_of('t', name);
  while (components_.transforms().contains(id)) id = id_of('t', id);
  pipeline_.add_root_transform_ids(id);
  model::PTransform& transform = (*components_.mutable_transforms())[id];
  transform.set_unique_name(name);
  transform.mutable_spec()->set_urn(urn);
  return transform;
}

std::string ProtoBuilder::add_primitive(const std::string& name, std::string_view urn,
                                        const std::vector<std::string>& inputs, const std::string& output,
                                        const std::string& payload) {
  model::PTransform& transform = add_transform(name, urn);
  transform.mutable_spec()->set_payload(payload);
  for (const std::string& input : inputs)
    transform.mutable_inputs()->emplace(fmt::format("in{}", transform.inputs_size()), input);
  (*transform.mutable_outputs())["out"] = output;
  return output;
}

void ProtoBuilder::require(bool is_used, const std::string& feature) {
  const std::string urn = fmt::format("beam:requirement:pardo:{}:v1", feature);
  if (is_used && std::ranges::count(pipeline_.requirements(), urn) == 0) pipeline_.add_requirements(urn);
}

model::PTransform& ProtoBuilder::add_par_do(const std::string& name, const model::ParDoPayload& payload,
                                            const std::string& input) {
  require(!payload.state_specs().empty(), "stateful");
  require(!payload.restriction_coder_id().empty(), "splittable_dofn");
  require(payload.requests_finalization(), "finalization");
  require(payload.requires_stable_input(), "stable_input");
  model::PTransform& transform = add_transform(name, portable::urn::kParDo);
  transform.mutable_spec()->set_payload(payload.SerializeAsString());
  transform.set_environment_id(kEnvironmentId);
  (*transform.mutable_inputs())[portable::kMainInput] = input;
  return transform;
}

std::string ProtoBuilder::add_hold(const std::string& name, const std::string& input, bool is_chained) {
  const std::string output = add_collection(name, components_.pcollections().at(input));
  return add_primitive(name, "millrace:flink:hold_until_checkpoint:v1", {input}, output, is_chained ? "chained" : "");
}

// Most runners put their own in its place, but it must work as it stands.
std::string ProtoBuilder::add_reshuffle(const std::string& name, const std::string& input) {
  const model::PCollection like = components_.pcollections().at(input);
  model::WindowingStrategy at_once = strategy_of({});
  at_once.mutable_trigger()->mutable_always();
  at_once.set_output_time(model::OutputTime::EARLIEST_IN_PANE);
  const auto add_between = [&](const std::string& part, Form form) {
    model::PCollection collection = like;
    collection.set_coder_id(coder(form));
    collection.set_windowing_strategy_id(add_strategy(at_once));
    return add_collection(name + part, std::move(collection));
  };
  const auto add_half = [this](const std::string& half, std::string_view urn, const std::string& from, std::string to) {
    model::ParDoPayload payload;
    payload.mutable_do_fn()->set_urn(urn);
    (*add_par_do(half, payload, from).mutable_outputs())["out"] = to;
    return to;
  };

  const int first_part = pipeline_.root_transform_ids_size();
  const std::string pairs =
      add_half(name + "/Scatter", portable::urn::kScatter, input, add_between("/Scatter", Form::kPair));
  const std::string groups =
      add_primitive(name + "/Group", portable::urn::kGroupByKey, {pairs}, add_between("/Group", Form::kGroup));
  std::string output =
      add_half(name + "/Gather", portable::urn::kGather, groups, add_collection(name + "/Gather", like));

  auto& roots = *pipeline_.mutable_root_transform_ids();
  const std::vector<std::string> parts(roots.begin() + first_part, roots.end());
  roots.erase(roots.begin() + first_part, roots.end());
  add_primitive(name, "beam:transform:reshuffle:v1", {input}, output);
  model::PTransform& composite = components_.mutable_transforms()->at(*roots.rbegin());
  composite.mutable_subtransforms()->Assign(parts.begin(), parts.end());
  composite.set_environment_id(kEnvironmentId);
  return output;
}

}  // namespace millrace::submit
