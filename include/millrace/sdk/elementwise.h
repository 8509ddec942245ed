#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/sdk/dofn_operator.h"
#include "millrace/sdk/splittable.h"
#include "millrace/sdk/stateful.h"

namespace millrace {

/// The result of a transform under `with_failures()`.
template <class Result, class In>
struct WithFailures {
  Result output;
  PCollection<Failure<In>> failures;
};

namespace detail {

/// The parts of an element-wise step that need no template.
struct ElementwiseSettings {
  struct Tag {
    std::string name;
    const ElementType* type;
  };

  /// Adds the step and, if it has tags, their outputs. `main_output` is the type of its `Output<T>`, if any.
  /// `par_do` has all but its options.
  graph::StepId add_step(const PBegin& pipeline, graph::CollectionId input, const ElementType* main_output,
                         graph::ParDo par_do) const;

  void add_side_input(const PBegin& pipeline, graph::StepId view);

  graph::ParDoOptions options{};
  std::vector<graph::StepId> side_inputs{};
  std::vector<PBegin> side_input_pipelines{};
  std::vector<Tag> tags{};
  std::size_t partitions = 0;
};

/// The library's own functions declare the last three traits, as constants that are true.
template <class ThisCall>
constexpr graph::FunctionTraits traits_of() {
  using Fn = typename ThisCall::Fn;
  constexpr bool kFinalizes = !std::is_void_v<typename ThisCall::template AnyParam<Role::kFinalizer>>;
  return {.uses_bundles = kFinalizes || requires { &Fn::finish_bundle; } || requires(Fn& fn) { fn.start_bundle(); },
          .finalizes = kFinalizes,
          .reads_pane = !std::is_void_v<typename ThisCall::template AnyParam<Role::kPane>>,
          .takes_budget = !std::is_void_v<typename ThisCall::template AnyParam<Role::kBudget>>,
          .shares_memory = requires { requires Fn::kSharesMemory; },
          .places_its_errors = requires { requires Fn::kPlacesItsErrors; },
          .completes_output = requires { requires Fn::kCompletesOutput; }};
}

/// The transform that `ParDo`, `Map`, `FlatMap`, `Filter` and their kin return. It is a function, and a policy that
/// says what becomes of its result.
template <class Policy, class Source, Features Chosen = Features{}, class... Views>
class Elementwise : public LibraryTransform {
 public:
  Elementwise(const LibraryTransform& base, SharedConstant<Source> source, ElementwiseSettings settings = {})
      : LibraryTransform(base), source_(std::move(source)), settings_(std::move(settings)) {}

  /// The function takes these after the element, in order.
  template <class... More>
  [[nodiscard]] auto with_side_inputs(const PCollectionView<More>&... views) const {
    ElementwiseSettings settings = settings_;
    (settings.add_side_input(views.pipeline, views.step), ...);
    return Elementwise<Policy, Source, Chosen, Views..., More...>(*this, source_, std::move(settings));
  }

  /// The function takes a `MultiOutput&`. An `Output<T>&` beside it is the first tag's.
  template <class... Ts>
  [[nodiscard]] auto with_output_tags(const TupleTag<Ts>&... tags) const {
    ElementwiseSettings settings = settings_;
    (settings.tags.push_back({tags.name(), &element_type<Ts>()}), ...);
    return Elementwise<Policy, Source, Chosen.with(&Features::tagged), Views...>(*this, source_, std::move(settings));
  }

  /// An element whose function throws goes to a second collection, without any output that it had emitted. With more
  /// than `limit` of them, the job fails.
  [[nodiscard]] auto with_failures(std::optional<std::int64_t> limit = std::nullopt) const {
    ElementwiseSettings settings = settings_;
    settings.options.failures = {limit};
    return Elementwise<Policy, Source, Chosen.with(&Features::diverts), Views...>(*this, source_, std::move(settings));
  }

  /// An element whose function throws is tried again, after a growing pause and without its earlier output.
  [[nodiscard]] auto with_retries(const RetryPolicy& policy = {}) const {
    ElementwiseSettings settings = settings_;
    settings.options.retries = policy;
    return Elementwise<Policy, Source, Chosen.with(&Features::retries), Views...>(*this, source_, std::move(settings));
  }

  /// A stateful DoFn gets each key's elements in the order of their timestamps, and its event timers fire in their
  /// places among them. An element waits until the watermark has passed it, and one that comes after that is dropped.
  [[nodiscard]] auto in_time_order() const {
    return Elementwise<Policy, Source, Chosen.with(&Features::in_time_order), Views...>(*this, source_, settings_);
  }

  /// Lets an output's timestamp be this much earlier than its input's. Such an element may be late.
  [[nodiscard]] Elementwise with_allowed_skew(Duration skew) const {
    Elementwise copy = *this;
    copy.settings_.options.allowed_skew = skew;
    return copy;
  }

  /// For a step that publishes results. It gets an element only once a checkpoint holds it, so a repeat after a crash
  /// sees the same one. In a bounded job it also waits until every step that does not follow one has succeeded.
  [[nodiscard]] Elementwise with_stable_input(CheckpointWhen when = CheckpointWhen::kDue) const {
    Elementwise copy = *this;
    copy.settings_.options.stable_input = when;
    return copy;
  }

  template <class In>
  [[gnu::cold]] auto expand(const PCollection<In>& input) const {
    using ThisCall = Call<Policy, Source, In, Chosen, Views...>;
    if constexpr (!Policy::template check_input<In>()) {
      return Rejected{};
    } else if constexpr (!ThisCall::check()) {
      return Rejected{};
    } else if constexpr (ThisCall::kSplittable) {
      return expand_splittable<ThisCall>(input);
    } else if constexpr (ThisCall::kStateful) {
      const auto logic = make_shared_as<stage::KeyedLogic, StatefulLogic<ThisCall>>(source_, input);
      return add_step<ThisCall>(input, {.factory = logic, .keyed = logic});
    } else if constexpr (Chosen.diverts) {
      graph::Builder& builder = builder_of(input);
      auto output = add_step<ThisCall>(input, {.factory = factory_of<PlainOperator<ThisCall>>()});
      const graph::CollectionId failures =
          builder.add_output(builder.graph().steps.back().id, element_type<Failure<In>>());
      return WithFailures<decltype(output), In>{std::move(output), {input.pipeline(), failures}};
    } else {
      return add_step<ThisCall>(input, {.factory = factory_of<PlainOperator<ThisCall>>()});
    }
  }

 private:
  template <class ThisCall, class In>
  auto expand_splittable(const PCollection<In>& input) const {
    graph::Builder& builder = builder_of(input);
    const auto pairs = [&] {
      const graph::Builder::Scope scope(builder, {.name = "Split"});

      return detail::add_step<RestrictedElement<ThisCall>>(
          input.pipeline(),
          {.operation = graph::ParDo{.factory = factory_of<SplitOperator<ThisCall>>()}, .inputs = {input.id()}});
    }();
    using enum graph::ParDo::Restrictions;
    return add_step<ThisCall>(pairs,
                              {.factory = factory_of<SplittableOperator<ThisCall>>(),
                               .restrictions = std::is_void_v<typename ThisCall::Estimator> ? kBounded : kUnbounded});
  }

  template <class Operator>
  std::shared_ptr<const stage::OperatorFactory> factory_of() const {
    return make_shared_as<stage::OperatorFactory, DoFnFactory<Operator, Source>>(source_);
  }

  template <class ThisCall, class In>
  auto add_step(const PCollection<In>& input, graph::ParDo par_do) const {
    using Out = typename Policy::template Out<ThisCall>;
    const ElementType* out_type = nullptr;
    if constexpr (!std::is_void_v<Out>) out_type = &element_type<Out>();
    const PBegin& pipeline = input.pipeline();
    par_do.traits = traits_of<ThisCall>();
    const graph::StepId step = settings_.add_step(pipeline, input.id(), out_type, std::move(par_do));

    if constexpr (Chosen.tagged) {
      return PCollectionTuple(pipeline, step);
    } else if constexpr (std::is_void_v<Out>) {
      return PDone{};
    } else if constexpr (requires { Policy::kPartitions; }) {
      PCollectionList<Out> parts(pipeline);
      if (settings_.partitions == 0) builder_of(pipeline).refuse("there must be at least one partition");
      while (parts.size() < settings_.partitions)
        parts.push_back({pipeline, builder_of(pipeline).add_output(step, *out_type)});
      return parts;
    } else {
      return PCollection<Out>(pipeline, builder_of(pipeline).add_output(step, *out_type));
    }
  }

  SharedConstant<Source> source_;
  ElementwiseSettings settings_;
};

template <class Policy, class Fn>
[[gnu::cold]] auto elementwise(std::string_view kind, SourceLine line, Fn fn, ElementwiseSettings settings = {}) {
  return Elementwise<Policy, CopyOf<Fn>>({kind, line}, SharedConstant<CopyOf<Fn>>(CopyOf<Fn>{std::move(fn)}),
                                         std::move(settings));
}

}  // namespace detail
}  // namespace millrace
