#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "millrace/stage/tagging.h"
#include "millrace/transforms/group_by_key.h"

// What CoGroupByKey and Join share. Each input's values are tagged, as alternatives of one variant, and one grouping
// takes them all.
namespace millrace::detail {

template <class Tagger>
struct TaggedInput {
  graph::CollectionId collection;
  std::shared_ptr<const Tagger> tagger;
};

struct CoGrouping {
  const ElementType& tagged_type;
  std::shared_ptr<const stage::GroupingLogic> logic;
  const ElementType& output_type;
};

// Each returns the grouping's output.
graph::CollectionId add_co_grouping(graph::Builder& builder, const std::vector<TaggedInput<stage::Tagger>>& inputs,
                                    const CoGrouping& grouping);
graph::CollectionId add_join(graph::Builder& builder, const std::array<TaggedInput<stage::JoinTagger>, 2>& inputs,
                             const CoGrouping& grouping);

/// Whether a join's windows have several panes, each with only the values that are new.
bool has_panes_of_new_values(const graph::Builder& builder, graph::CollectionId left, graph::CollectionId right);

/// Refuses a semi or anti join in windows of several panes.
void require_one_pane_to_filter(const graph::Builder& builder, graph::CollectionId left, graph::CollectionId right);

/// Tags pairs of `K` and `V` as alternative `I` of `Tagged`. If that is `Unit`, it keeps only the key.
template <class K, class V, class Tagged, std::size_t I, class Base = stage::Tagger>
class TypedTagger : public Base {
 public:
  bool consumes_pairs() const final { return !kIsPlainBytes<KV<K, V>>; }

  void tag(stage::Values& pairs, stage::Outlet& tagged) const final {
    for (KV<K, V>& pair : pairs.as<KV<K, V>>()) tag_one(pair, tagged);
  }

 protected:
  static void tag_one(KV<K, V>& pair, stage::Outlet& tagged) {
    using Out = KV<K, Tagged>;
    if constexpr (std::is_same_v<std::variant_alternative_t<I, Tagged>, Unit>) {
      tagged.emplace_made<Out>([&] { return Out{std::move(pair.key), Tagged(std::in_place_index<I>)}; });
    } else {
      tagged.emplace_made<Out>(
          [&] { return Out{std::move(pair.key), Tagged(std::in_place_index<I>, std::move(pair.value))}; });
    }
  }
};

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

  const auto pages = make_shared_as<typename Iterable<V>::Pages, SidePages<I, Tagged>>(group.pages());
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

}  // namespace millrace::detail
