#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <tuple>
#include <utility>
#include <variant>

#include "millrace/transforms/co_grouping.h"
#include "millrace/transforms/flatten.h"
#include "millrace/transforms/pairs.h"

namespace millrace {
namespace detail {

/// The reducer that parts a key's values by their inputs.
template <class Indexes, class... Vs>
struct GatherByInput;

template <std::size_t... Is, class... Vs>
struct GatherByInput<std::index_sequence<Is...>, Vs...> : Gather<std::variant<Vs...>> {
  using Tagged = std::variant<Vs...>;
  using Result = std::tuple<Iterable<Vs>...>;

  template <class K>
  static void emit(K&& key, Iterable<Tagged>&& group, stage::Outlet& out) {
    out.emplace<KV<K, Result>>(KV<K, Result>{std::forward<K>(key), Result{take_side<Is>(group)...}});
  }

  template <class K>
  static void emit_rows(std::span<void*> rows, stage::Outlet& out) {
    emit_recycled<Result>(std::move(pair_at<K, Tagged>(rows.front()).key), out, [rows](Result& sides) {
      (std::get<Is>(sides).clear(), ...);
      for (void* row : rows) (move_if_of_side<Is>(pair_at<K, Tagged>(row).value, sides), ...);
    });
  }

  template <std::size_t I>
  static void move_if_of_side(Tagged& tagged, Result& sides) {
    if (auto* value = std::get_if<I>(&tagged)) std::get<I>(sides).push_back(std::move(*value));
  }
};

template <class K, class... Vs, std::size_t... Is>
auto co_group(const std::tuple<PCollection<KV<K, Vs>>...>& inputs, std::index_sequence<Is...>) {
  using Reducer = GatherByInput<std::index_sequence<Is...>, Vs...>;
  using Tagged = typename Reducer::Tagged;
  using Out = KV<K, typename Reducer::Result>;
  const PBegin& pipeline = std::get<0>(inputs).pipeline();
  (require_same_pipeline(pipeline, std::get<Is>(inputs).pipeline()), ...);
  const CoGrouping grouping{element_type<KV<K, Tagged>>(),
                            make_shared_as<stage::GroupingLogic, TypedGroupingLogic<K, Reducer>>(Reducer{}),
                            element_type<Out>()};
  return PCollection<Out>(
      pipeline,
      add_co_grouping(builder_of(pipeline),
                      {{std::get<Is>(inputs).id(), make_shared_as<stage::Tagger, TypedTagger<K, Vs, Tagged, Is>>()}...},
                      grouping));
}

}  // namespace detail

/// Groups a `std::tuple` of keyed collections together: `KV<K, std::tuple<Iterable<A>, Iterable<B>, ...>>`.
class CoGroupByKey : public LibraryTransform {
 public:
  explicit CoGroupByKey(SourceLine line = SourceLine::current()) : LibraryTransform("CoGroupByKey", line) {}

  template <class... Ins>
  static auto expand(const std::tuple<PCollection<Ins>...>& inputs) {
    if constexpr (detail::require_co_groupable<Ins...>())
      return detail::co_group(inputs, std::index_sequence_for<Ins...>{});
    else return detail::Rejected{};
  }
};

}  // namespace millrace
