#pragma once

#include <memory>
#include <optional>
#include <string>

#include "beam/portable/foreign_transform.h"
#include "millrace/expansion/crossing_type.h"
#include "millrace/graph/builder.h"

namespace millrace::expansion {

using detail::CrossingType;

/// The URN of a request to expand a schema transform, which is one that has a name and a row of settings.
inline constexpr std::string_view kSchemaTransform = "beam:expansion:payload:schematransform:v1";

/// Returns the standard coder in which elements of the type are offered to another SDK: a row for a struct.
model::Coder coder_of(const CrossingType& type);

/// Throws, saying what to change, unless elements in that coder can be read as the type.
void require_readable(const model::Coder& coder, const CrossingType& type);

/// A foreign step whose elements are converted by their types' descriptions.
class Crossing : public stage::ForeignTransform {
 public:
  /// The types are those of the step's input and output, where it has them.
  Crossing(std::optional<CrossingType> input, std::optional<CrossingType> output) : input_(input), output_(output) {}

  AppendElement reader(const model::Coder& coder) const final;
  WriteElement writer(const model::Coder& coder) const final;

 protected:
  /// Gives the collection that leads to the step its real coder and its whole windowing, which between our own stages
  /// a runner is not told.
  void expose_input(const std::string& collection_id, const graph::Step& step, portable::UnexpandedJob& job) const;

 private:
  std::optional<CrossingType> input_;
  std::optional<CrossingType> output_;
};

/// Adds the step that the builder's innermost scope consists of.
graph::StepId add_foreign_step(graph::Builder& builder, std::shared_ptr<const Crossing> transform,
                               std::optional<graph::CollectionId> input, bool is_unbounded);

}  // namespace millrace::expansion
