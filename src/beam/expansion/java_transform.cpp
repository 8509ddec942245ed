#include "millrace/expansion/java_transform.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fmt/std.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "beam/expansion/crossing.h"
#include "beam/expansion/foreign_windowing.h"
#include "beam/expansion/graph_edits.h"
#include "beam/expansion/java_environment.h"
#include "beam/expansion/java_service.h"
#include "beam/expansion/secret_settings.h"
#include "beam/rows/struct_schema.h"
#include "beam/rows/writer.h"
#include "org/apache/beam/model/pipeline/v1/external_transforms.pb.h"

namespace millrace::expansion {
namespace {

constexpr const char* kInventedProducer = "invented_producer";

/// Java decodes the settings by its own schema, whichever one it is sent.
std::string payload_of(const detail::JavaCall& call, const rows::RowSchema& schema) {
  Encoder row;
  try {
    rows::plan_writing(rows::row_of(schema), *call.settings_type)(call.settings.get(), row);
  } catch (const rows::BadValue& bad) {
    throw std::runtime_error(bad.describe("setting"));
  }
  model::SchemaTransformPayload payload;
  payload.set_identifier(call.identifier);
  *payload.mutable_configuration_schema() = schema;
  payload.set_configuration_row(row.bytes());
  return payload.SerializeAsString();
}

/// Java wants every collection to have a producer, so the input is given an Impulse as one.
void add_input(const std::string& name, const std::string& id, const model::Components& ours,
               api::ExpansionRequest& request) {
  model::Components& sent = *request.mutable_components();
  const model::PCollection& input = ours.pcollections().at(id);
  model::WindowingStrategy strategy = ours.windowing_strategies().at(input.windowing_strategy_id());
  strategy.clear_environment_id();
  (*sent.mutable_pcollections())[id] = input;
  for (const std::string& coder : {input.coder_id(), strategy.window_coder_id()})
    (*sent.mutable_coders())[coder] = ours.coders().at(coder);
  (*sent.mutable_windowing_strategies())[input.windowing_strategy_id()] = strategy;

  model::PTransform& producer = (*sent.mutable_transforms())[kInventedProducer];
  producer.set_unique_name(kInventedProducer);
  producer.mutable_spec()->set_urn("beam:transform:impulse:v1");
  (*producer.mutable_outputs())["out"] = id;
  (*request.mutable_transform()->mutable_inputs())[name] = id;
}

/// Adds Java's components to ours, and has them all run in one environment. Those that we sent stay as they were.
void merge(model::Components theirs, const std::string& environment, model::Components& ours) {
  theirs.mutable_transforms()->erase(kInventedProducer);
  for (auto& [id, transform] : *theirs.mutable_transforms()) {
    if (!transform.environment_id().empty()) transform.set_environment_id(environment);
  }
  for (auto& [id, strategy] : *theirs.mutable_windowing_strategies()) strategy.set_environment_id(environment);
  ours.mutable_transforms()->insert(theirs.transforms().begin(), theirs.transforms().end());
  ours.mutable_pcollections()->insert(theirs.pcollections().begin(), theirs.pcollections().end());
  ours.mutable_coders()->insert(theirs.coders().begin(), theirs.coders().end());
  ours.mutable_windowing_strategies()->insert(theirs.windowing_strategies().begin(),
                                              theirs.windowing_strategies().end());
}

std::string chosen_output(const model::PTransform& expanded, const std::string& name) {
  if (name.empty() && expanded.outputs_size() == 1) return expanded.outputs().begin()->second;
  if (expanded.outputs().contains(name)) return expanded.outputs().at(name);
  if (expanded.outputs().empty()) throw std::runtime_error("it has no output, so declare no type for one");
  std::set<std::string> names;
  for (const auto& [each, id] : expanded.outputs()) names.insert(each);
  throw std::runtime_error(fmt::format("choose one of its outputs by with_output: {}", fmt::join(names, ", ")));
}

/// Only the submitter expands, so the steps that follow were built on what the program declared. That must be true.
void require_as_declared(const model::PCollection& output, const model::Components& components,
                         const CrossingType& type, const graph::Collection& declared) {
  require_readable(components.coders().at(output.coder_id()), type);
  if (output.is_bounded() == model::IsBounded::UNBOUNDED && !declared.unbounded)
    throw std::runtime_error("its output has no end; say so with unbounded()");
  const graph::Windowing actual =
      read_windowing(components.windowing_strategies().at(output.windowing_strategy_id()), graph::Builder());
  if (actual.describe_windows() != declared.windowing.describe_windows()) {
    throw std::runtime_error(fmt::format("it moves its output from {} to {}; apply those windows before it",
                                         declared.windowing.describe_windows(), actual.describe_windows()));
  }
}

/// Java's environments are all added here, so the one that is left is our workers'.
const model::Environment& our_environment(const model::Pipeline& pipeline) {
  for (const auto& [id, environment] : pipeline.components().environments()) {
    if (!id.starts_with(JavaEnvironment::kIdStart)) return environment;
  }
  throw std::logic_error("the pipeline has no environment of ours");
}

class JavaStep final : public Crossing {
 public:
  explicit JavaStep(const detail::JavaCall& call) : Crossing(call.input, call.output), call_(call) {}

  void replace(const std::string& placeholder, const graph::Step& step, portable::UnexpandedJob& job) const override {
    refuse_secret_settings(*call_.settings_type, call_.settings.get(), job.options.secrets);
    const std::string class_path = fmt::to_string(fmt::join(jars_of(call_.class_path), ":"));
    model::Components& components = *job.pipeline.mutable_components();
    const model::PTransform before = components.transforms().at(placeholder);
    if (call_.input) expose_input(before.inputs().begin()->second, step, job);

    const api::ExpansionResponse response = expand(class_path, placeholder, components);
    const std::string environment = add_environment(class_path, response, job);
    merge(response.components(), environment, components);
    model::PTransform& expanded = components.mutable_transforms()->at(placeholder);
    expanded = response.transform();
    expanded.set_unique_name(before.unique_name());
    if (!expanded.environment_id().empty()) expanded.set_environment_id(environment);
    for (const std::string& requirement : response.requirements()) {
      if (std::ranges::count(job.pipeline.requirements(), requirement) == 0) job.pipeline.add_requirements(requirement);
    }
    if (!call_.output) return;

    const std::string output = chosen_output(expanded, call_.output_name);
    require_as_declared(components.pcollections().at(output), components, *call_.output,
                        job.graph.collections[step.outputs.front()]);
    redirect_collection(components, before.outputs().begin()->second, output);
  }

 private:
  api::ExpansionResponse expand(const std::string& class_path, const std::string& placeholder,
                                const model::Components& components) const {
    const JavaService service(class_path);
    const api::SchemaTransformConfig config = service.describe(call_.identifier);
    const model::PTransform& before = components.transforms().at(placeholder);
    api::ExpansionRequest request;
    request.set_namespace_(placeholder + "_");
    // From 2.77, Java describes its own classes' coders in a way that makes Flink load those classes, which it lacks.
    (*request.mutable_pipeline_options()->mutable_fields())["beam:option:update_compatibility_version:v1"]
        .set_string_value("2.76.0");
    request.mutable_transform()->set_unique_name(before.unique_name());
    request.mutable_transform()->mutable_spec()->set_urn(kSchemaTransform);
    request.mutable_transform()->mutable_spec()->set_payload(payload_of(call_, config.config_schema()));
    if (call_.input) {
      const std::string name = config.input_pcollection_names().empty() ? "input" : config.input_pcollection_names(0);
      add_input(name, before.inputs().begin()->second, components, request);
    }
    return service.expand(request);
  }

  /// Returns the id of the class path's environment.
  std::string add_environment(const std::string& class_path, const api::ExpansionResponse& response,
                              portable::UnexpandedJob& job) const {
    std::string id = JavaEnvironment::id_of(class_path);
    auto& environments = *job.pipeline.mutable_components()->mutable_environments();
    if (environments.contains(id) || response.components().environments().empty()) return id;
    const model::Environment& offered = response.components().environments().begin()->second;
    environment_ = std::make_unique<JavaEnvironment>(class_path, our_environment(job.pipeline), offered, job);
    environments[id] = environment_->proto();
    return id;
  }

  detail::JavaCall call_;
  mutable std::unique_ptr<JavaEnvironment> environment_;  // The graph keeps it for as long as the job may need workers.
};

}  // namespace
}  // namespace millrace::expansion

namespace millrace::detail {

std::optional<graph::CollectionId> JavaCall::add_step(graph::Builder& builder,
                                                      std::optional<graph::CollectionId> from) const {
  if (!from && !output) builder.refuse("a source needs the struct that its rows are read as: JavaTransform<Row>(...)");
  const graph::StepId id =
      expansion::add_foreign_step(builder, std::make_shared<expansion::JavaStep>(*this), from, is_unbounded);
  builder.before_run([id](const graph::Graph& graph, const graph::RunSettings& run) {
    if (!run.is_embedded) return;
    throw graph.steps[id].error(
        "the embedded engine cannot run Java's transforms; give --runner=prism or --runner=flink, or use one of "
        "Millrace's own connectors, such as PostgresIO or ParquetIO");
  });
  if (!output) return std::nullopt;
  return builder.add_output(id, *output->element);
}

}  // namespace millrace::detail
