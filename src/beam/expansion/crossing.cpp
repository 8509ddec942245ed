#include "beam/expansion/crossing.h"

#include <fmt/format.h>

#include <array>
#include <stdexcept>
#include <utility>

#include "beam/rows/reader.h"
#include "beam/rows/struct_schema.h"
#include "beam/rows/writer.h"
#include "beam/submit/windowing_proto.h"

namespace millrace::expansion {
namespace {

using rows::BadValue;
using rows::Kind;

/// An element in one of these coders is encoded as a row's field of that type is.
constexpr auto kScalarCoders = std::to_array<std::pair<std::string_view, model::AtomicType>>({
    {"beam:coder:string_utf8:v1", model::STRING},
    {"beam:coder:bytes:v1", model::BYTES},
    {"beam:coder:varint:v1", model::INT64},
    {"beam:coder:double:v1", model::DOUBLE},
    {"beam:coder:bool:v1", model::BOOLEAN},
});

model::AtomicType atomic_type_of(Kind kind) {
  if (kind == Kind::kText || kind == Kind::kRawJson) return model::STRING;
  if (kind == Kind::kBytes) return model::BYTES;
  if (kind == Kind::kBool) return model::BOOLEAN;
  return kind == Kind::kFloat ? model::DOUBLE : model::INT64;
}

rows::FieldType type_of(const model::Coder& coder) {
  rows::FieldType type;
  if (coder.spec().urn() == portable::urn::kRowCoder) {
    if (!type.mutable_row_type()->mutable_schema()->ParseFromString(coder.spec().payload()))
      throw std::runtime_error("a row's schema is malformed");
    return type;
  }
  for (const auto& [urn, atomic] : kScalarCoders) {
    if (coder.spec().urn() != urn) continue;
    type.set_atomic_type(atomic);
    return type;
  }
  throw std::runtime_error(fmt::format(
      "the elements have the coder {}, and only rows, text, bytes, numbers and truth values cross to C++. In Python, "
      "emit beam.Row, or give the step before a type with .with_output_types(...), and a NamedTuple also needs "
      "beam.coders.registry.register_coder(TYPE, beam.coders.RowCoder). In Java, use Convert.toRows()",
      coder.spec().urn()));
}

[[noreturn]] void throw_misfit(const CrossingType& type, const BadValue& bad) {
  throw std::runtime_error(
      fmt::format("the other SDK's elements do not fit {}: {}", type.element->name, bad.describe("field")));
}

rows::Read plan_reading(const model::Coder& coder, const CrossingType& type) {
  const rows::FieldType stored = type_of(coder);
  try {
    if (type.value->kind == Kind::kStruct && !stored.has_row_type())
      throw BadValue(fmt::format("they are {}, and a struct needs rows", model::AtomicType_Name(stored.atomic_type())));
    return rows::plan_reading(stored, *type.value);
  } catch (const BadValue& bad) {
    throw_misfit(type, bad);
  }
}

const CrossingType& present(const std::optional<CrossingType>& type) {
  if (!type) throw std::logic_error("the foreign step has no such collection");
  return *type;
}

}  // namespace

model::Coder coder_of(const CrossingType& type) {
  model::Coder coder;
  if (type.value->kind == Kind::kStruct) {
    coder.mutable_spec()->set_urn(portable::urn::kRowCoder);
    coder.mutable_spec()->set_payload(rows::schema_of(*type.value).SerializeAsString());
    return coder;
  }
  for (const auto& [urn, atomic] : kScalarCoders) {
    if (atomic == atomic_type_of(type.value->kind)) coder.mutable_spec()->set_urn(urn);
  }
  return coder;
}

void require_readable(const model::Coder& coder, const CrossingType& type) { plan_reading(coder, type); }

Crossing::AppendElement Crossing::reader(const model::Coder& coder) const {
  const CrossingType& type = present(output_);
  return [read = plan_reading(coder, type), type](Decoder& in, stage::Values& to) {
    try {
      read(in, type.append(to));
    } catch (const BadValue& bad) {
      throw_misfit(type, bad);
    }
  };
}

Crossing::WriteElement Crossing::writer(const model::Coder& coder) const {
  return [write = rows::plan_writing(type_of(coder), *present(input_).value)](const void* element, Encoder& out) {
    try {
      write(element, out);
    } catch (const BadValue& bad) {
      throw std::runtime_error("an element cannot cross to the other SDK: " + bad.describe("field"));
    }
  };
}

void Crossing::expose_input(const std::string& collection_id, const graph::Step& step,
                            portable::UnexpandedJob& job) const {
  model::Components& components = *job.pipeline.mutable_components();
  model::PCollection& collection = components.mutable_pcollections()->at(collection_id);
  const model::WindowingStrategy& stripped = components.windowing_strategies().at(collection.windowing_strategy_id());
  model::WindowingStrategy whole = submit::to_proto(job.graph.collections[step.inputs.front()].windowing);
  whole.set_window_coder_id(stripped.window_coder_id());
  whole.set_environment_id(stripped.environment_id());

  collection.set_coder_id(collection_id + "_coder");
  collection.set_windowing_strategy_id(collection_id + "_windowing");
  (*components.mutable_coders())[collection.coder_id()] = coder_of(present(input_));
  (*components.mutable_windowing_strategies())[collection.windowing_strategy_id()] = std::move(whole);
}

graph::StepId add_foreign_step(graph::Builder& builder, std::shared_ptr<const Crossing> transform,
                               std::optional<graph::CollectionId> input, bool is_unbounded) {
  graph::Step step;
  step.operation.emplace<graph::Foreign>(std::move(transform), is_unbounded);
  if (input) step.inputs.push_back(*input);
  return builder.add_step(std::move(step));
}

}  // namespace millrace::expansion
