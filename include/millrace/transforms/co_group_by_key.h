#pragma once

#include <cstddef>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "millrace/transforms/flatten.h"
#include "millrace/transforms/group_by_key.h"
#include "millrace/transforms/pairs.h"

namespace millrace {
namespace detail {

/// One input's values, among the pages of all inputs'.
template <std::size_t I, class Tagged>
class SidePages final : public Iterable<std::variant_alternative_t<I, Tagged>>::Pages {
 public:
  using Page = typename Iterable<std::variant_alternative_t<I, Tagged>>::Page;

  explicit SidePages(std::shared_ptr<const typename Iterable<Tagged>::Pages> all) : all_(std::move(all)) {}

  std::size_t count() const override { return all_->count(); }
  Page read(std::size_t page) const override {
    Page side;
    for (auto& cell : all_->read(page)) {
      if (auto* value = std::get_if<I>(&cell.value)) side.push_back({std::move(*value)});
    }
    return side;
  }

 private:
  std::shared_ptr<const typename Iterable<Tagged>::Pages> all_;
};

/// Picks one input's values out of a group. A small side stays in memory even if the group is paged, so that a join's
/// inner loop does not read the whole group again for each value.
template <std::size_t I, class Tagged>
auto take_side(Iterable<Tagged>& group) {
  using V = std::variant_alternative_t<I, Tagged>;
  constexpr std::size_t kMostResidentBytes = std::size_t{1} << 20U;
  Iterable<V> side;
  for (auto& cell : group.resident()) {
    if (auto* value = std::get_if<I>(&cell.value)) side.push_back(std::move(*value));
  }
  if (!group.pages()) return side;

  const auto pages = std::make_shared<const SidePages<I, Tagged>>(group.pages());
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (std::size_t page = 0; page < pages->count(); ++page) {
    for (auto& cell : pages->read(page)) {
      ++count;
      bytes += sizeof(V) + heap_size(cell.value);
      if (bytes <= kMostResidentBytes) side.push_back(std::move(cell.value));
    }
  }
  return bytes <= kMostResidentBytes ? std::move(side) : Iterable<V>(pages, count);
}

template <class K, class... Vs, std::size_t... Is>
auto co_group(const std::tuple<PCollection<KV<K, Vs>>...>& inputs, std::index_sequence<Is...>) {
  using Tagged = std::variant<Vs...>;
  const auto tag = [&inputs]<std::size_t I>(std::integral_constant<std::size_t, I>) {
    require_same_pipeline(std::get<0>(inputs).pipeline(), std::get<I>(inputs).pipeline());
    return std::get<I>(inputs).apply("Tag" + std::to_string(I),
                                     MapValues([](std::variant_alternative_t<I, Tagged> value) {
                                       return Tagged(std::in_place_index<I>, std::move(value));
                                     }));
  };
  return PCollectionList<KV<K, Tagged>>{tag(std::integral_constant<std::size_t, Is>{})...} | Flatten() | GroupByKey() |
         named("Untag",
               MapValues([](Iterable<Tagged> group) { return std::tuple<Iterable<Vs>...>{take_side<Is>(group)...}; }));
}

template <class Pair, class K>
concept KeyedBy = std::is_same_v<Pair, KV<K, typename Pair::Value>>;

template <class First, class... Rest>
consteval bool require_co_groupable() {
  if constexpr (!require_groupable<First>()) {
    return false;
  } else if constexpr (!(KeyedBy<Rest, typename First::Key> && ...)) {
    static_assert(kNever<First>,
                  "CoGroupByKey and Join need collections of KV<K, V> that all have the same key type K.");
    return false;
  } else {
    return require_coder<std::tuple<typename Rest::Value...>>();
  }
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
