#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "millrace/expansion/crossing_type.h"
#include "millrace/sdk/pcollection.h"

namespace millrace {
namespace detail {

/// A transform that a program offers, without its types.
struct ServedTransform {
  using ReadSettings = std::function<void(void* settings)>;

  /// It applies the transform to `input`, which a source ignores, and returns the output if there is one.
  using Apply = std::function<std::optional<graph::CollectionId>(const PBegin& pipeline, graph::CollectionId input,
                                                                 const ReadSettings& read_settings)>;

  std::string description;
  SourceLine line;
  const ValueType* settings;
  std::optional<CrossingType> input{};
  std::optional<CrossingType> output{};
  Apply apply{};
};

template <class In>
auto served_input(const PBegin& pipeline, [[maybe_unused]] graph::CollectionId input) {
  if constexpr (std::is_same_v<In, PBegin>) {
    return pipeline;
  } else {
    return PCollection<In>(pipeline, input);
  }
}

}  // namespace detail

/// Offers C++ transforms to pipelines in Beam's other languages, by Beam's expansion protocol. The same program is
/// also those transforms' worker.
class ExpansionService {
 public:
  /// The settings of a transform that has none.
  struct NoSettings {};

  /// Offers a transform under `name`. `expand` takes a `const PCollection<In>&` and a `const Settings&`, and returns a
  /// `PCollection`, or nothing if it is a sink. A source has `PBegin` for `In`, and takes that in the collection's
  /// place. A setting that the caller leaves out keeps its default. `expand` may throw to refuse its settings, and the
  /// steps that it adds must depend on nothing else. Throws `PipelineError` if the name is taken.
  template <class In, class Settings = NoSettings, class Expand>
  void add(const std::string& name, std::string description, Expand expand, SourceLine line = SourceLine::current()) {
    using Input = std::conditional_t<std::is_same_v<In, PBegin>, PBegin, PCollection<In>>;
    static_assert(std::is_invocable_v<const Expand&, const Input&, const Settings&>,
                  "ExpansionService::add<In, Settings>: the function must take (const PCollection<In>&, const "
                  "Settings&), or (const PBegin&, const Settings&) if In is PBegin.");
    using Result = std::invoke_result_t<const Expand&, const Input&, const Settings&>;
    constexpr bool kHasOutput = detail::kIsInstanceOf<Result, PCollection>;
    static_assert(kHasOutput || std::is_void_v<Result> || std::is_same_v<Result, PDone>,
                  "ExpansionService::add: the function must return one PCollection, or nothing.");

    detail::ServedTransform transform{std::move(description), line, &detail::row_type<Settings>()};
    if constexpr (!std::is_same_v<In, PBegin>) transform.input = detail::crossing_type<In>();
    if constexpr (kHasOutput) transform.output = detail::crossing_type<typename Result::Element>();
    transform.apply = [expand = std::move(expand)](const PBegin& pipeline, graph::CollectionId input,
                                                   const auto& read_settings) -> std::optional<graph::CollectionId> {
      // A step's function may refer to the settings, so they last as long as the graph does.
      const auto settings = std::make_shared<Settings>(detail::FieldAccess::make_default<Settings>());
      read_settings(settings.get());
      builder_of(pipeline).on_end([settings] {});
      if constexpr (kHasOutput) {
        return expand(detail::served_input<In>(pipeline, input), std::as_const(*settings)).id();
      } else {
        expand(detail::served_input<In>(pipeline, input), std::as_const(*settings));
        return std::nullopt;
      }
    };
    add_untyped(name, std::move(transform));
  }

  /// A whole `main`: prints the address at which it listens, and serves until the process is ended. It prints any
  /// error, and returns 2 for bad options or 1 for another failure.
  int run_main(int argc, const char* const* argv) const;

 private:
  void add_untyped(const std::string& name, detail::ServedTransform transform);

  std::map<std::string, detail::ServedTransform> transforms_;
};

}  // namespace millrace
