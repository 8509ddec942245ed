#include "beam/expansion/expander.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include "beam/expansion/crossing.h"
#include "beam/expansion/graph_edits.h"
#include "beam/portable/error_text.h"
#include "beam/submit/foreign_steps.h"
#include "beam/submit/refusals.h"
#include "beam/submit/translate.h"
#include "millrace/coders/compare.h"

namespace millrace::expansion {
namespace {

google::protobuf::Value callers_option(const api::ExpansionRequest& request, std::string_view name) {
  const auto& options = request.pipeline_options().fields();
  const auto found = options.find(fmt::format("beam:option:{}:v1", name));
  return found == options.end() ? google::protobuf::Value() : found->second;
}

/// Python names its runner "FlinkRunner" or "flink", and Java by a class. A "PortableRunner" could be any.
std::string callers_runner(const api::ExpansionRequest& request) {
  const std::string name = absl::AsciiStrToLower(callers_option(request, "runner").string_value());
  for (const char* known : {"flink", "spark", "prism", "dataflow"}) {
    if (name.find(known) != std::string::npos) return known;
  }
  return "portable";
}

/// Checks the request against the transform that it names.
Use use_of(const api::ExpansionRequest& request, const Catalog& catalog) {
  const model::PTransform& call = request.transform();
  if (call.spec().urn() != kSchemaTransform) {
    throw std::runtime_error(fmt::format("the request's URN is {:?}; name the transform in a payload of {}",
                                         call.spec().urn(), kSchemaTransform));
  }
  Use use{.name_space = request.namespace_(),
          .payload = call.spec().payload(),
          .runner = callers_runner(request),
          .is_streaming = callers_option(request, "streaming").bool_value()};
  const detail::ServedTransform& transform = transform_of(use, catalog);
  if (call.inputs_size() != (transform.input ? 1 : 0)) {
    throw std::runtime_error(transform.input ? "apply this transform to one collection"
                                             : "this transform is a source, so apply it to the pipeline");
  }
  if (!transform.input) return use;

  const model::Components& components = request.components();
  const model::PCollection& input = components.pcollections().at(call.inputs().begin()->second);
  require_readable(components.coders().at(input.coder_id()), *transform.input);
  use.windowing = components.windowing_strategies().at(input.windowing_strategy_id()).SerializeAsString();
  use.is_unbounded = input.is_bounded() == model::IsBounded::UNBOUNDED;
  return use;
}

/// Makes the pipeline's transforms the parts of the caller's. Its ids and names must not clash with the caller's own.
api::ExpansionResponse as_response(const model::Pipeline& pipeline, const api::ExpansionRequest& request) {
  const model::PTransform& call = request.transform();
  const std::string prefix = request.namespace_() + "_";
  model::Components components = with_prefixed_ids(pipeline.components(), prefix);
  for (auto& [id, part] : *components.mutable_transforms())
    part.set_unique_name(call.unique_name() + "/" + part.unique_name());
  for (auto& [id, collection] : *components.mutable_pcollections())
    collection.set_unique_name(call.unique_name() + "/" + collection.unique_name());
  if (!call.inputs().empty()) redirect_collection(components, prefix + kCallersInput, call.inputs().begin()->second);

  api::ExpansionResponse response;
  model::PTransform& expanded = *response.mutable_transform();
  expanded.set_unique_name(call.unique_name());
  *expanded.mutable_inputs() = call.inputs();
  if (components.pcollections().contains(prefix + kCallersOutput))
    (*expanded.mutable_outputs())[kCallersOutput] = prefix + kCallersOutput;
  for (const std::string& id : pipeline.root_transform_ids()) expanded.add_subtransforms(prefix + id);
  *response.mutable_components() = request.components();
  response.mutable_components()->MergeFrom(components);
  *response.mutable_requirements() = pipeline.requirements();
  return response;
}

}  // namespace

Use read_use_option(const std::string& text) {
  std::string bytes;
  if (!absl::Base64Unescape(text, &bytes)) throw OptionsError(fmt::format("--{} is only for workers", kUseOption));
  Decoder in(bytes);
  return decode<Use>(in);
}

PipelineOptions Expander::options_for(const Use& use) const {
  // Linux starts no program with an argument of more than 128 KiB.
  constexpr std::size_t kLargestUse = 90'000;
  const std::string bytes(detail::encoded(use).bytes());
  if (bytes.size() > kLargestUse) throw std::runtime_error("the settings exceed 90 kB; name a file in them instead");
  PipelineOptions options = options_;
  const std::string option = fmt::format("--{}=", kUseOption);
  std::ranges::replace(options.resolved_arguments, option, option + absl::Base64Escape(bytes));
  return options;
}

api::ExpansionResponse Expander::expand(const api::ExpansionRequest& request) {
  const Use use = use_of(request, catalog_);
  portable::Program program = build_program(use, catalog_, options_for(use));
  submit::refuse_unsupported(program);
  auto hosted = std::make_unique<Hosted>(std::move(program));

  model::Pipeline pipeline = submit::translate(hosted->program, hosted->environment.proto());
  submit::Artifacts files = hosted->environment.take_artifacts();
  submit::replace_placeholders(hosted->program, pipeline, files);
  for (auto& [id, environment] : *pipeline.mutable_components()->mutable_environments()) files_.add(files, environment);
  if (options_.cluster.environment() == EnvironmentKind::kLoopback) {
    const detail::Lock lock(mutex_);
    hosted_.push_back(std::move(hosted));
  }
  return as_response(pipeline, request);
}

grpc::Status Expander::Expand(grpc::ServerContext*, const api::ExpansionRequest* request,
                              api::ExpansionResponse* response) {
  try {
    *response = expand(*request);
  } catch (...) {
    const std::string cause = options_.redact(detail::current_exception_message());
    response->set_error(portable::as_protobuf_text(fmt::format("{}: {}", request->transform().unique_name(), cause)));
  }
  return grpc::Status::OK;
}

grpc::Status Expander::DiscoverSchemaTransform(grpc::ServerContext*, const api::DiscoverSchemaTransformRequest*,
                                               api::DiscoverSchemaTransformResponse* response) {
  for (const auto& [name, transform] : catalog_) {
    api::SchemaTransformConfig& config = (*response->mutable_schema_transform_configs())[name];
    *config.mutable_config_schema() = settings_schema(transform);
    config.set_description(transform.description);
    if (transform.input) config.add_input_pcollection_names(kCallersInput);
    if (transform.output) config.add_output_pcollection_names(kCallersOutput);
  }
  return grpc::Status::OK;
}

}  // namespace millrace::expansion
