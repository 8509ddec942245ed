#pragma once

#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "millrace/expansion/crossing_type.h"
#include "millrace/sdk/pcollection.h"

namespace millrace {
namespace detail {

/// A call of a Java transform, without its types.
struct JavaCall {
  /// Adds the step, and returns its output if it has one.
  std::optional<graph::CollectionId> add_step(graph::Builder& builder, std::optional<graph::CollectionId> from) const;

  std::string class_path;
  std::string identifier;
  const ValueType* settings_type;
  std::shared_ptr<const void> settings;
  std::optional<CrossingType> input{};
  std::optional<CrossingType> output{};
  std::string output_name{};
  bool is_unbounded = false;
};

}  // namespace detail

/// Calls one of the schema transforms of Beam's Java SDK, such as its JDBC or Iceberg. It needs one of Beam's runners.
/// Its input, if it has one, is a collection of structs. `Out` is the struct that its output is read as, and is checked
/// against the output's schema before the job is submitted. With no `Out`, any output is dropped.
template <class Out = void>
class JavaTransform : public LibraryTransform {
 public:
  /// `class_path` has the jars of the transform, and of Beam's expansion service and harness, as `java -cp` takes them.
  /// `settings` is a struct whose fields are named as the transform's are. It must hold no password, since it becomes
  /// part of the job's graph.
  template <class Settings>
  JavaTransform(std::string class_path, std::string identifier, Settings settings,
                SourceLine line = SourceLine::current())
      : LibraryTransform("JavaTransform", line),
        call_{std::move(class_path), std::move(identifier), &detail::row_type<Settings>(),
              std::make_shared<const Settings>(std::move(settings))} {
    if constexpr (!std::is_void_v<Out>) call_.output = detail::crossing_type<Out>();
  }

  /// Chooses among the outputs of a transform that has several.
  [[nodiscard]] JavaTransform with_output(const std::string& name) const {
    JavaTransform copy = *this;
    copy.call_.output_name = name;
    return copy;
  }

  /// Says that it is a source with no end.
  [[nodiscard]] JavaTransform unbounded() const {
    JavaTransform copy = *this;
    copy.call_.is_unbounded = true;
    return copy;
  }

  auto expand(const PBegin& pipeline) const { return result(pipeline, call_.add_step(builder_of(pipeline), {})); }

  template <class In>
  auto expand(const PCollection<In>& input) const {
    static_assert(detail::RowType<In>, "JavaTransform: its input must be a collection of plain structs.");
    detail::JavaCall call = call_;
    call.input = detail::crossing_type<In>();
    return result(input.pipeline(), call.add_step(builder_of(input), input.id()));
  }

 private:
  static auto result([[maybe_unused]] const PBegin& pipeline,
                     [[maybe_unused]] std::optional<graph::CollectionId> output) {
    if constexpr (std::is_void_v<Out>) {
      return PDone{};
    } else {
      return PCollection<Out>(pipeline, output.value_or(0));
    }
  }

  detail::JavaCall call_;
};

}  // namespace millrace
