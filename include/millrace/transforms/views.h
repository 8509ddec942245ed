#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/sdk/pcollection.h"
#include "millrace/stage/key_table.h"
#include "millrace/stage/view.h"
#include "millrace/transforms/group_by_key.h"
#include "millrace/transforms/pairs.h"

// A view holds a whole collection in memory, once for the process.
namespace millrace {
namespace detail {

[[noreturn]] void throw_missing_key(const std::string& key);
[[noreturn]] void throw_duplicate_key(const std::string& key);
[[noreturn]] void throw_not_a_singleton(bool is_empty);

/// What `MapView` and `MultimapView` share.
template <class K, class V>
class KeyedView {
 public:
  /// String keys are looked up without making a string.
  using Lookup = std::conditional_t<std::is_same_v<K, std::string>, std::string_view, K>;

  KeyedView() = default;
  KeyedView(KeyedView&&) noexcept = default;
  KeyedView& operator=(KeyedView&&) noexcept = default;
  ~KeyedView() = default;

  bool contains(const Lookup& key) const { return entry(key) != nullptr; }
  std::size_t size() const { return table_.entries().size(); }
  bool empty() const { return size() == 0; }

  /// Over pairs, in no particular order.
  auto begin() const { return table_.entries().begin(); }
  auto end() const { return table_.entries().end(); }

 protected:
  static std::uint64_t hash_of(const Lookup& key) {
    if constexpr (std::is_same_v<K, std::string>) return hash_bytes(key);
    else return hash_value(key);
  }

  const KV<K, V>* entry(const Lookup& key) const { return table_.find(key, hash_of(key)); }
  stage::KeyTable<K, V>& table() { return table_; }

 private:
  stage::KeyTable<K, V> table_;
};

}  // namespace detail

template <class K, class V>
class MapView : public detail::KeyedView<K, V> {
  using Base = detail::KeyedView<K, V>;

 public:
  /// A copy of the value. `get` and `at` make none.
  std::optional<V> find(const typename Base::Lookup& key) const {
    const V* value = get(key);
    return value != nullptr ? std::optional<V>(*value) : std::nullopt;
  }

  /// Null if the key is absent.
  const V* get(const typename Base::Lookup& key) const {
    const KV<K, V>* pair = this->entry(key);
    return pair != nullptr ? std::addressof(pair->value) : nullptr;
  }

  /// Throws `std::out_of_range` if the key is absent.
  const V& at(const typename Base::Lookup& key) const {
    const V* value = get(key);
    if (value == nullptr) detail::throw_missing_key(detail::printed(K(key)));
    return *value;
  }

  /// Throws if the key is present, unless the later value `replaces` the earlier.
  void insert(KV<K, V> pair, bool replaces) {
    const std::uint64_t hash = Base::hash_of(pair.key);
    if (KV<K, V>* present = this->table().find(pair.key, hash)) {
      if (!replaces || !std::is_move_assignable_v<V>) detail::throw_duplicate_key(detail::printed(pair.key));
      if constexpr (std::is_move_assignable_v<V>) present->value = std::move(pair.value);
    } else {
      this->table().insert(std::move(pair.key), std::move(pair.value), hash);
    }
  }
};

template <class K, class V>
class MultimapView : public detail::KeyedView<K, std::vector<V>> {
  using Base = detail::KeyedView<K, std::vector<V>>;

 public:
  /// Empty if the key is absent.
  const std::vector<V>& find(const typename Base::Lookup& key) const {
    const auto* pair = this->entry(key);
    return pair != nullptr ? pair->value : none_;
  }

  void insert(KV<K, V> pair, bool) {
    const std::uint64_t hash = Base::hash_of(pair.key);
    auto* found = this->table().find(pair.key, hash);
    if (found == nullptr) found = &this->table().insert(std::move(pair.key), {}, hash);
    found->value.push_back(std::move(pair.value));
  }

 private:
  std::vector<V> none_;
};

namespace detail {

// A view is built by one of these from each of its elements. In a refreshed view, a later element takes the place of
// an earlier one that it clashes with.
template <class T, class View>
struct FillContainer {
  void add(T&& value, bool refreshed) {
    if constexpr (kIsInstanceOf<View, std::vector>) view.push_back(std::move(value));
    else view.insert(std::move(value), refreshed);
  }
  std::shared_ptr<const void> finish() { return std::make_shared<View>(std::move(view)); }

  View view{};
};

template <class T>
struct KeepOnly {
  void add(T&& value, bool refreshed) {
    if (only && !refreshed) throw_not_a_singleton(false);
    only = std::make_shared<T>(std::move(value));
  }
  std::shared_ptr<const void> finish() {
    if (!only && !fallback) throw_not_a_singleton(true);
    return only ? only : fallback;
  }

  std::shared_ptr<const T> fallback;
  std::shared_ptr<const T> only{};
};

/// `Row` is the element type or, for a refreshed view, an `Iterable` of it.
template <class Row, bool Refreshed, class MakeFill>
class TypedViewLogic final : public stage::ViewLogic {
 public:
  explicit TypedViewLogic(MakeFill make) : make_(std::move(make)) {}

  std::unique_ptr<stage::ViewBuilder> make_builder() const override { return std::make_unique<Builder>(make_); }
  bool is_refreshed() const override { return Refreshed; }

 private:
  class Builder final : public stage::ViewBuilder {
   public:
    explicit Builder(const MakeFill& make) : fill_(make()) {}

    void add(stage::Values& values, std::size_t first, std::size_t end) override {
      for (Row& row : values.as<Row>().subspan(first, end - first)) {
        if constexpr (Refreshed) {
          for (auto& cell : row.resident()) fill_.add(std::move(cell.value), true);
        } else {
          fill_.add(std::move(row), false);
        }
      }
    }
    std::shared_ptr<const void> finish() override { return fill_.finish(); }

   private:
    std::invoke_result_t<const MakeFill&> fill_;
  };

  MakeFill make_;
};

/// Whether a side input of this collection changes as its trigger fires. Refuses one that cannot serve.
bool is_refreshed_view(const graph::Builder& builder, graph::CollectionId input);

/// The same elements. If no mode was chosen for their panes, a grouping of the result repeats the earlier ones, so that
/// late elements add to a view rather than replace it.
graph::CollectionId keeping_earlier_panes(graph::Builder& builder, graph::CollectionId input);

template <bool Refreshed, class Row, class MakeFill>
graph::StepId add_view_step(const PCollection<Row>& input, MakeFill make, bool collected = false) {
  return builder_of(input).add_step(
      {.operation = graph::View{std::make_shared<TypedViewLogic<Row, Refreshed, MakeFill>>(std::move(make)), collected},
       .inputs = {input.id()}});
}

template <class View, class T, class MakeFill>
PCollectionView<View> add_side_input(const PCollection<T>& input, MakeFill make) {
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

template <class View, class T>
PCollectionView<View> add_container_view(const PCollection<T>& input) {
  return add_side_input<View>(input, [] { return FillContainer<T, View>{}; });
}

template <class T>
PCollectionView<T> add_singleton_view(const PCollection<T>& input, std::shared_ptr<const T> fallback) {
  return add_side_input<T>(input, [fallback = std::move(fallback)] { return KeepOnly<T>{fallback}; });
}

template <template <class, class> class View>
auto keyed_view(std::string_view kind, SourceLine line) {
  return Composite(kind, line, []<class In>(const PCollection<In>& pairs) {
    if constexpr (require_keyed<In>()) {
      using Keyed = View<typename In::Key, typename In::Value>;
      return add_container_view<Keyed>(pairs);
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

/// A side input of all the elements, as a `std::vector` in no particular order.
inline auto AsList(SourceLine line = SourceLine::current()) {
  return detail::Composite("AsList", line, []<class T>(const PCollection<T>& input) {
    return detail::add_container_view<std::vector<T>>(input);
  });
}

/// A side input of pairs, as a `MapView`. The job fails if a key occurs twice.
inline auto AsMap(SourceLine line = SourceLine::current()) { return detail::keyed_view<MapView>("AsMap", line); }

inline auto AsMultimap(SourceLine line = SourceLine::current()) {
  return detail::keyed_view<MultimapView>("AsMultimap", line);
}

/// Keeps the elements in memory, for `PipelineResult::get`.
inline auto Collect(SourceLine line = SourceLine::current()) {
  return detail::Composite("Collect", line, []<class T>(const PCollection<T>& input) {
    const auto make = [] { return detail::FillContainer<T, std::vector<T>>{}; };
    return Collected<T>{input.pipeline(), detail::add_view_step<false>(input, make, true)};
  });
}

}  // namespace millrace
