#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/sdk/pcollection.h"
#include "millrace/transforms/group_by_key.h"
#include "millrace/transforms/pairs.h"
#include "millrace/transforms/view_logic.h"

// A view holds a whole collection once for the process: in memory or, if it is too large for that, on disk.
namespace millrace {
namespace detail {

/// Whether a side input of this collection changes as its trigger fires. Refuses one that cannot serve.
bool is_refreshed_view(const graph::Builder& builder, graph::CollectionId input);

/// The same elements. If no mode was chosen for their panes, a grouping of the result repeats the earlier ones, so that
/// late elements add to a view rather than replace it.
graph::CollectionId keeping_earlier_panes(graph::Builder& builder, graph::CollectionId input);

template <bool Refreshed, class Row, class MakeFill>
graph::StepId add_view_step(const PCollection<Row>& input, MakeFill make, bool collected = false) {
  return builder_of(input).add_step(
      {.operation =
           graph::View{make_shared_as<stage::ViewLogic, TypedViewLogic<Row, Refreshed, MakeFill>>(std::move(make)),
                       collected},
       .inputs = {input.id()}});
}

template <class View, class T, class MakeFill>
[[gnu::cold]] PCollectionView<View> add_side_input(const PCollection<T>& input, MakeFill make) {
  if (!is_refreshed_view(builder_of(input), input.id()))
    return {input.pipeline(), add_view_step<false>(input, std::move(make))};
  if constexpr (HasCoder<T>) {
    const PCollection<T> kept(input.pipeline(), keeping_earlier_panes(builder_of(input), input.id()));
    const auto panes = kept | WithKeys([](const T&) { return Unit{}; }) | GroupByKey() |
                       named("Panes", FlatMap([](KV<Unit, Iterable<T>>&& pane, Output<Iterable<T>>& out) {
                               if (!pane.value.empty()) out.emit(std::move(pane.value));
                             }));
    return {input.pipeline(), add_view_step<true>(panes, std::move(make))};
  } else {
    builder_of(input).refuse("a side input that is refreshed needs elements that have a coder");
  }
}

template <class T>
PCollectionView<T> add_singleton_view(const PCollection<T>& input, std::shared_ptr<const T> fallback) {
  return add_side_input<T>(input, [fallback = std::move(fallback)] { return FillSingleton<T>{fallback}; });
}

template <template <class, class> class View>
auto keyed_view(std::string_view kind, SourceLine line) {
  return Composite(kind, line, []<class In>(const PCollection<In>& pairs) {
    if constexpr (require_keyed<In>()) {
      using K = typename In::Key;
      using V = typename In::Value;
      return add_side_input<View<K, V>>(pairs, [] { return FillKeyed<K, V, View<K, V>>{}; });
    } else {
      return Rejected{};
    }
  });
}

}  // namespace detail

/// A side input of the collection's only element. The job fails if there are none, or several.
class AsSingleton : public LibraryTransform {
 public:
  explicit AsSingleton(SourceLine line = SourceLine::current()) : LibraryTransform("AsSingleton", line), line_(line) {}

  /// `value` stands in if the collection is empty.
  template <class Value>
  [[nodiscard]] auto with_default(Value value) const {
    return detail::Composite("AsSingleton", line_, [value = std::move(value)]<class T>(const PCollection<T>& input) {
      return detail::add_singleton_view(input, std::make_shared<const T>(value));
    });
  }

  template <class T>
  static PCollectionView<T> expand(const PCollection<T>& input) {
    return detail::add_singleton_view<T>(input, nullptr);
  }

 private:
  SourceLine line_;
};

/// A side input of all the elements, as a `ListView` in no particular order. A function may take it as a
/// `std::vector` instead, which keeps it in memory however large it is.
inline auto AsList(SourceLine line = SourceLine::current()) {
  return detail::Composite("AsList", line, []<class T>(const PCollection<T>& input) {
    return detail::add_side_input<ListView<T>>(input, [] { return detail::FillList<T, ListView<T>>{}; });
  });
}

/// A side input of all the elements, as an `Iterable`.
inline auto AsIterable(SourceLine line = SourceLine::current()) {
  return detail::Composite("AsIterable", line, []<class T>(const PCollection<T>& input) {
    return detail::add_side_input<Iterable<T>>(input, [] { return detail::FillIterable<T>{}; });
  });
}

/// A side input of pairs, as a `MapView`. The job fails if a key occurs twice.
inline auto AsMap(SourceLine line = SourceLine::current()) { return detail::keyed_view<MapView>("AsMap", line); }

/// A side input of pairs, as a `MultimapView`. A key may occur any number of times.
inline auto AsMultimap(SourceLine line = SourceLine::current()) {
  return detail::keyed_view<MultimapView>("AsMultimap", line);
}

/// Keeps the elements in memory, for `PipelineResult::get`.
inline auto Collect(SourceLine line = SourceLine::current()) {
  return detail::Composite("Collect", line, []<class T>(const PCollection<T>& input) {
    const auto make = [] { return detail::FillList<T, std::vector<T>>{}; };
    return Collected<T>{input.pipeline(), detail::add_view_step<false>(input, make, true)};
  });
}

}  // namespace millrace
