#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "millrace/transforms/combine.h"

namespace millrace {
namespace detail {

/// Lets a CombineFn take optionals, and passes over the empty ones. With none but those, its result is empty too.
template <class Fn>
struct SkipMissing {
  using Accumulator = std::optional<AccumulatorOf<Fn>>;

  static Accumulator create_accumulator() { return std::nullopt; }

  template <class T>
  void add_input(Accumulator& accumulator, const std::optional<T>& input) {
    if (input) fn.add_input(accumulator ? *accumulator : accumulator.emplace(fn.create_accumulator()), *input);
  }

  void merge(Accumulator& into, Accumulator&& other) {
    if (other) merge_accumulators(fn, into ? *into : into.emplace(fn.create_accumulator()), *other);
  }

  std::optional<CombinedOf<Fn>> extract_output(Accumulator&& accumulator) {
    if (!accumulator) return std::nullopt;
    return detail::extract_output(fn, *accumulator);
  }

  Fn fn;
};

/// What an aggregate takes from each element.
template <class In, class Part>
using FieldOf = Owned<std::remove_cvref_t<std::invoke_result_t<const decltype(Part::get)&, const In&>>>;

template <class In, class Part>
auto combiner_of(const Part& part) {
  using Taken = FieldOf<In, Part>;
  if constexpr (kIsInstanceOf<Taken, std::optional>) {
    auto fn = resolve_combiner<typename Taken::value_type>(part.fn);
    if constexpr (std::is_same_v<decltype(fn), Rejected>) return fn;
    else return SkipMissing<decltype(fn)>{std::move(fn)};
  } else {
    return resolve_combiner<Taken>(part.fn);
  }
}

template <bool NeedsInput>
struct NeedsInputIf {};

template <>
struct NeedsInputIf<true> {
  static constexpr bool kNeedsInput = true;
};

/// Runs several CombineFns side by side, each on its own member of a tuple.
template <class Inputs, class Indexes, class... Fns>
struct SideBySide;

template <class Inputs, std::size_t... Is, class... Fns>
struct SideBySide<Inputs, std::index_sequence<Is...>, Fns...> : NeedsInputIf<(requires {
  Fns::kNeedsInput; } || ...)> {
  using Accumulator = std::tuple<AccumulatorOf<Fns>...>;

  Accumulator create_accumulator() { return {std::get<Is>(fns).create_accumulator()...}; }
  void add_input(Accumulator & all, const Inputs& inputs) {
    (std::get<Is>(fns).add_input(std::get<Is>(all), std::get<Is>(inputs)), ...);
  }
  void merge(Accumulator & into, Accumulator && other) {
    (merge_accumulators(std::get<Is>(fns), std::get<Is>(into), std::get<Is>(other)), ...);
  }
  std::tuple<CombinedOf<Fns>...> extract_output(Accumulator && all) {
    return {detail::extract_output(std::get<Is>(fns), std::get<Is>(all))...};
  }

  std::tuple<Fns...> fns;
  CombinerParts parts;
};

/// Stands for the key of an aggregation that has none.
struct NoKey {};

template <class KeyFn, class In, class... Parts>
auto expand_aggregate(const PCollection<In>& input, const KeyFn& key_of, SourceLine line, const Parts&... parts) {
  if constexpr ((std::is_same_v<decltype(combiner_of<In>(parts)), Rejected> || ...)) {
    return Rejected{};
  } else {
    using Inputs = std::tuple<FieldOf<In, Parts>...>;
    using Fn = SideBySide<Inputs, std::index_sequence_for<Parts...>, decltype(combiner_of<In>(parts))...>;
    const Fn fn{{}, {combiner_of<In>(parts)...}, {((" " + std::string(parts.name)) + ...)}};
    const auto fields_of = [parts...](const In& element) { return Inputs(std::invoke(parts.get, element)...); };
    if constexpr (std::is_same_v<KeyFn, NoKey>) {
      const CombineGlobally<Fn> combine("Combine", line, fn);
      return input | named("Fields", Map(fields_of)) |
             (input.windowing().is_global() ? combine : combine.without_defaults());
    } else {
      using Key = Owned<std::remove_cvref_t<std::invoke_result_t<const KeyFn&, const In&>>>;
      const auto pair_of = [key_of, fields_of](const In& element) {
        return KV<Key, Inputs>{Key(std::invoke(key_of, element)), fields_of(element)};
      };
      return input | named("Fields", Map(pair_of)) | combine_per_key("Combine", line, fn);
    }
  }
}

/// What `Aggregate::by` and `Aggregate::globally` return.
template <class KeyFn>
struct AggregateBy {
  /// Each part is such as `Count::all()` or `Sum::of(&Sale::price)`. The result has a tuple with a member for each.
  template <class... Parts>
  [[nodiscard]] auto with(Parts... parts) const {
    static_assert(
        sizeof...(Parts) > 0 && (kIsInstanceOf<Parts, FieldAggregate> && ...),
        "Aggregate: give with() one or more of Count::all(), Count::of(field), Sum::of(field), Mean::of(field), "
        "Min::of(field), Max::of(field) and Combine::of(field, fn).");
    return Composite("Aggregate", line, [*this, parts...]<class In>(const PCollection<In>& input) {
      return expand_aggregate(input, key_of, line, parts...);
    });
  }

  KeyFn key_of;
  SourceLine line;
};

}  // namespace detail

/// Computes several aggregates at once:
///
///     sales | Aggregate::by(&Sale::region).with(Count::all(), Sum::of(&Sale::price), Max::of(&Sale::price))
struct Aggregate {
  /// Gives a `KV` for each key that `key_of` returns.
  template <class KeyFn>
  static auto by(KeyFn key_of, SourceLine line = SourceLine::current()) {
    return detail::AggregateBy<KeyFn>{std::move(key_of), line};
  }

  /// Gives one tuple for the whole collection.
  static auto globally(SourceLine line = SourceLine::current()) { return detail::AggregateBy<detail::NoKey>{{}, line}; }
};

}  // namespace millrace
