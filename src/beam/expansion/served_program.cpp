#include "beam/expansion/served_program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <stdexcept>
#include <utility>

#include "beam/expansion/crossing.h"
#include "beam/expansion/foreign_windowing.h"
#include "beam/expansion/graph_edits.h"
#include "beam/expansion/secret_settings.h"
#include "beam/rows/reader.h"
#include "beam/rows/struct_schema.h"
#include "org/apache/beam/model/pipeline/v1/external_transforms.pb.h"

namespace millrace::expansion {
namespace {

/// The step from which a served transform's input comes.
class FromCaller final : public Crossing {
 public:
  explicit FromCaller(const CrossingType& type) : Crossing(std::nullopt, type) {}

  void replace(const std::string& placeholder, const graph::Step&, portable::UnexpandedJob& job) const override {
    const model::PTransform removed = remove_transform(job.pipeline, placeholder);
    redirect_collection(*job.pipeline.mutable_components(), removed.outputs().begin()->second, kCallersInput);
  }
};

/// The step to which its output goes.
class ToCaller final : public Crossing {
 public:
  explicit ToCaller(const CrossingType& type) : Crossing(type, std::nullopt) {}

  void replace(const std::string& placeholder, const graph::Step& step, portable::UnexpandedJob& job) const override {
    const std::string id = remove_transform(job.pipeline, placeholder).inputs().begin()->second;
    expose_input(id, step, job);
    model::Components& components = *job.pipeline.mutable_components();
    model::PCollection output = components.pcollections().at(id);
    (*components.mutable_pcollections())[kCallersOutput] = std::move(output);
    redirect_collection(components, id, kCallersOutput);
  }
};

model::SchemaTransformPayload payload_of(const Use& use) {
  model::SchemaTransformPayload payload;
  if (!payload.ParseFromString(use.payload)) throw std::runtime_error("the transform's payload is malformed");
  return payload;
}

/// The caller sends a schema of its own, with only the settings that it gives, in any order.
void read_settings(const model::SchemaTransformPayload& payload, const detail::ServedTransform& transform,
                   void* settings) {
  detail::ValueType type = *transform.settings;
  for (detail::Field& field : type.fields) field.has_default = true;
  try {
    for (const auto& [given, field] : rows::match_by_name(payload.configuration_schema(), type)) {
      if (field != nullptr) continue;
      const std::string known = type.fields.empty() ? "none" : rows::names_in(settings_schema(transform));
      throw rows::BadValue("the transform has no such setting; it has " + known, given->name());
    }
    if (payload.configuration_schema().fields().empty()) return;
    Decoder in(payload.configuration_row());
    rows::plan_reading(rows::row_of(payload.configuration_schema()), type)(in, settings);
  } catch (const rows::BadValue& bad) {
    throw std::runtime_error(bad.describe("setting"));
  }
}

graph::CollectionId add_input(const Use& use, const CrossingType& type, SourceLine line, graph::Builder& builder) {
  const graph::Builder::Scope scope(builder, {"FromCaller", true, line});
  model::WindowingStrategy strategy;
  if (!strategy.ParseFromString(use.windowing)) builder.refuse("the input's windowing is malformed");
  const graph::Windowing windowing = read_windowing(strategy, builder);
  const graph::StepId step =
      add_foreign_step(builder, std::make_shared<FromCaller>(type), std::nullopt, use.is_unbounded);
  return builder.add_output(step, *type.element, &windowing);
}

void add_output(graph::CollectionId output, const CrossingType& type, SourceLine line, graph::Builder& builder) {
  const graph::Builder::Scope scope(builder, {"ToCaller", true, line});
  add_foreign_step(builder, std::make_shared<ToCaller>(type), output, false);
}

/// These steps work only in a job that we submit ourselves.
void refuse_unservable(const graph::Graph& graph) {
  for (const graph::Step& step : graph.steps) {
    if (step.is<graph::Foreign>() &&
        dynamic_cast<const FromCaller*>(step.as<graph::Foreign>().transform.get()) == nullptr)
      throw step.error("a served transform cannot call Java's; call that from the pipeline that uses this one");
    if (step.has_stable_input() && graph.is_unbounded()) {
      throw step.error(
          "in a stream, this publishes exactly once only under job options that another SDK's pipeline does not set; "
          "return the elements, and write them with a sink of that SDK");
    }
  }
}

}  // namespace

const detail::ServedTransform& transform_of(const Use& use, const Catalog& catalog) {
  const std::string name = payload_of(use).identifier();
  if (const auto found = catalog.find(name); found != catalog.end()) return found->second;
  throw std::runtime_error(
      fmt::format("no transform is named {:?}; there are {}", name, fmt::join(catalog | std::views::keys, ", ")));
}

rows::RowSchema settings_schema(const detail::ServedTransform& transform) {
  rows::RowSchema schema = rows::schema_of(*transform.settings);
  for (rows::RowField& field : *schema.mutable_fields()) field.mutable_type()->set_nullable(true);
  rows::identify(schema);
  return schema;
}

portable::Program build_program(const Use& use, const Catalog& catalog, PipelineOptions options) {
  const detail::ServedTransform& transform = transform_of(use, catalog);
  const PBegin pipeline(std::make_shared<graph::Builder>());
  graph::Builder& builder = builder_of(pipeline);
  const graph::CollectionId input = transform.input ? add_input(use, *transform.input, transform.line, builder) : 0;
  const std::optional<graph::CollectionId> output = transform.apply(pipeline, input, [&](void* settings) {
    read_settings(payload_of(use), transform, settings);
    refuse_secret_settings(*transform.settings, settings, options.secrets);
  });
  refuse_unservable(builder.graph());
  if (output && transform.output) add_output(*output, *transform.output, transform.line, builder);

  options.runner = use.runner;
  options.cluster.streaming = use.is_streaming;
  std::shared_ptr<const graph::Graph> graph = builder.finish({.job_name = options.job_name,
                                                              .temp_location = options.temp_location,
                                                              .is_embedded = false,
                                                              .has_checkpoint_dir = false,
                                                              .checkpoint_interval = options.checkpoint_interval});
  return {std::move(graph), std::move(options)};
}

}  // namespace millrace::expansion
