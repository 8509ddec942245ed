#pragma once

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/sdk/typed_combining.h"
#include "millrace/transforms/pairs.h"
#include "millrace/transforms/sources.h"
#include "millrace/transforms/views.h"

namespace millrace {
namespace detail {

/// Makes a CombineFn of a function of two values.
template <class T, class Fn>
struct Reduce {
  static constexpr bool kNeedsInput = true;

  static std::optional<T> create_accumulator() { return std::nullopt; }

  template <class Input>
  void add_input(std::optional<T>& so_far, Input&& input) {
    if (!so_far) so_far = std::forward<Input>(input);
    else so_far = T(std::invoke(fn, std::move(*so_far), std::forward<Input>(input)));
  }

  void merge(std::optional<T>& into, std::optional<T>&& other) {
    if (other) add_input(into, *std::move(other));
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): value() throws if there was no input.
  static T extract_output(std::optional<T>&& result) { return std::move(result).value(); }

  Fn fn;
};

/// Stands for a CombineFn that is built once its input's type is known.
template <class Make>
struct ForInput {
  Make make;
};

template <class Make>
ForInput(Make) -> ForInput<Make>;

/// The accumulator must be taken by mutable reference: a change to a copy would be lost without a trace.
template <class Fn, class In>
concept CombineFn =
    std::is_copy_constructible_v<Fn> && requires(Fn& fn, AccumulatorOf<Fn>& accumulator, const In& input) {
      fn.add_input(accumulator, input);
      requires !requires { fn.add_input(std::move(accumulator), input); };
      requires requires { fn.merge(accumulator, std::move(accumulator)); } ||
                   requires { fn.merge(accumulator, accumulator); };
      requires !requires { fn.merge(std::move(accumulator), std::move(accumulator)); };
      requires requires { fn.extract_output(std::move(accumulator)); } || requires { fn.extract_output(accumulator); };
    };

template <class Fn, class In>
concept BinaryFn = std::is_invocable_r_v<In, Fn&, In&&, const In&> && std::is_invocable_v<Fn&, In&&, In&&> &&
                   !kTruncates<In, std::remove_cvref_t<std::invoke_result_t<Fn&, In&&, const In&>>>;

/// The CombineFn that `fn` stands for, or `Rejected`.
template <class In, class Fn>
auto resolve_combiner(const Fn& fn) {
  if constexpr (kIsInstanceOf<Fn, ForInput>) {
    return fn.make(std::type_identity<In>{});
  } else if constexpr (CombineFn<Fn, In>) {
    return fn;
  } else if constexpr (BinaryFn<Fn, In>) {
    return Reduce<In, Fn>{fn};
  } else {
    static_assert(kNever<Fn, In>,
                  "Combine: pass a function (In, In) -> In, or a copyable class with Acc create_accumulator(), void "
                  "add_input(Acc&, const In&), void merge(Acc&, const Acc&) and Out extract_output(const Acc&).");
    return Rejected{};
  }
}

template <class Fn>
consteval bool require_combiner() {
  if constexpr (std::is_same_v<Fn, Rejected>) return false;
  else if constexpr (require_coder<AccumulatorOf<Fn>>()) return require_element<CombinedOf<Fn>>();
  else return false;
}

template <class Keying, class In, class Fn>
auto combine_by(const PCollection<In>& input, const Fn& fn) {
  const auto combiner = resolve_combiner<InputOf<In, Keying>>(fn);
  if constexpr (require_combiner<std::remove_const_t<decltype(combiner)>>())
    return add_combine<Keying>(input, combiner);
  else return Rejected{};
}

template <class Fn>
auto combine_per_key(std::string_view kind, SourceLine line, Fn fn) {
  return Composite(kind, line, [fn = std::move(fn)]<class In>(const PCollection<In>& pairs) {
    if constexpr (require_keyed<In>()) return combine_by<ByKey>(pairs, fn);
    else return Rejected{};
  });
}

/// One of the parts of an `Aggregate`: what it takes from an element, and how it combines that.
template <class Get, class Fn>
struct FieldAggregate {
  std::string_view name;
  Get get;
  Fn fn;
};

template <class Get, class Fn>
FieldAggregate(std::string_view, Get, Fn) -> FieldAggregate<Get, Fn>;

void refuse_windowed_default(const graph::Builder& builder, const graph::Windowing& windowing);

template <class Fn>
struct ResultOrDefault {
  CombinedOf<Fn> operator()(const Bytes&, const std::vector<KV<Unit, CombinedOf<Fn>>>& results) {
    if (!results.empty()) return results.front().value;
    AccumulatorOf<Fn> nothing = fn.create_accumulator();
    return extract_output(fn, nothing);
  }
  Fn fn;
};

/// The transform that `Combine::globally` returns, as do `Count::globally`, `Sum::globally` and their like.
template <class Fn>
class CombineGlobally : public LibraryTransform {
 public:
  CombineGlobally(std::string_view kind, SourceLine line, Fn fn) : LibraryTransform(kind, line), fn_(std::move(fn)) {}

  /// Empty input then gives no output. A windowed input needs this.
  [[nodiscard]] CombineGlobally without_defaults() const {
    CombineGlobally copy = *this;
    copy.with_default_ = false;
    return copy;
  }

  template <class In>
  [[gnu::cold]] auto expand(const PCollection<In>& input) const {
    using Combiner = decltype(resolve_combiner<In>(fn_));
    if constexpr (!require_combiner<Combiner>()) {
      return Rejected{};
    } else {
      const Combiner combiner = resolve_combiner<In>(fn_);
      const auto results = add_combine<AllTogether>(input, combiner);
      if constexpr (!requires { Combiner::kNeedsInput; }) {
        // An unbounded or triggered collection has a result for each pane, and no moment at which it is empty.
        const bool has_panes = input.is_unbounded() || input.windowing().trigger.may_fire_early();
        if (with_default_ && !(has_panes && input.windowing().is_global())) {
          refuse_windowed_default(builder_of(input), input.windowing());
          return input.pipeline() | Impulse() |
                 named("OrDefault", Map(ResultOrDefault<Combiner>{combiner}).with_side_inputs(results | AsList()));
        }
      }
      return results | Values();
    }
  }

 private:
  Fn fn_;
  bool with_default_ = true;
};

}  // namespace detail

/// Aggregates with a CombineFn, or with a function of two values. Either must be associative and commutative.
struct Combine {
  /// Emits one result. For empty input, a CombineFn gives that of an empty accumulator, and a function gives none.
  template <class Fn>
  static auto globally(Fn fn, SourceLine line = SourceLine::current()) {
    return detail::CombineGlobally<Fn>("Combine", line, std::move(fn));
  }

  /// Takes `KV<K, V>`, and emits each key with its result.
  template <class Fn>
  static auto per_key(Fn fn, SourceLine line = SourceLine::current()) {
    return detail::combine_per_key("Combine", line, std::move(fn));
  }

  /// A part of an `Aggregate`.
  template <class Get, class Fn>
  static auto of(Get field, Fn fn) {
    return detail::FieldAggregate{"Combine", std::move(field), std::move(fn)};
  }

  /// Combines each key's values, which `GroupByKey` has grouped already.
  template <class Fn>
  static auto grouped_values(Fn fn, SourceLine line = SourceLine::current()) {
    return detail::Composite(
        "Combine", line, [fn = std::move(fn)]<class K, class V>(const PCollection<KV<K, Iterable<V>>>& groups) {
          auto combiner = detail::resolve_combiner<V>(fn);
          if constexpr (std::is_same_v<decltype(combiner), detail::Rejected>) {
            return combiner;
          } else {
            return MapValues([combiner](const Iterable<V>& values) mutable -> detail::CombinedOf<decltype(combiner)> {
                     auto accumulator = combiner.create_accumulator();
                     for (const V& value : values) combiner.add_input(accumulator, value);
                     return detail::extract_output(combiner, accumulator);
                   })
                .expand(groups);
          }
        });
  }
};

}  // namespace millrace
