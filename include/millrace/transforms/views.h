#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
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

  /// Throws if the key is present.
  void insert(KV<K, V> pair) {
    const std::uint64_t hash = Base::hash_of(pair.key);
    if (this->table().find(pair.key, hash) != nullptr) detail::throw_duplicate_key(detail::printed(pair.key));
    this->table().insert(std::move(pair.key), std::move(pair.value), hash);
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

  void insert(KV<K, V> pair) {
    const std::uint64_t hash = Base::hash_of(pair.key);
    auto* found = this->table().find(pair.key, hash);
    if (found == nullptr) found = &this->table().insert(std::move(pair.key), {}, hash);
    found->value.push_back(std::move(pair.value));
  }

 private:
  std::vector<V> none_;
};

namespace detail {

template <class T, class View>
class ContainerBuilder final : public stage::ViewBuilder {
 public:
  void add(stage::Values& values) override {
    for (T& value : values.as<T>()) {
      if constexpr (kIsInstanceOf<View, std::vector>) view_->push_back(std::move(value));
      else view_->insert(std::move(value));
    }
  }
  std::shared_ptr<const void> finish() override { return std::move(view_); }

 private:
  std::shared_ptr<View> view_ = std::make_shared<View>();
};

template <class T>
class SingletonBuilder final : public stage::ViewBuilder {
 public:
  explicit SingletonBuilder(std::shared_ptr<const T> fallback) : fallback_(std::move(fallback)) {}

  void add(stage::Values& values) override {
    if (value_ || values.size() > 1) throw_not_a_singleton(false);
    value_ = std::make_shared<T>(std::move(values.as<T>().front()));
  }
  std::shared_ptr<const void> finish() override {
    if (!value_ && !fallback_) throw_not_a_singleton(true);
    return value_ ? value_ : fallback_;
  }

 private:
  std::shared_ptr<const T> fallback_;
  std::shared_ptr<const T> value_;
};

using MakeViewBuilder = std::function<std::unique_ptr<stage::ViewBuilder>()>;

graph::StepId add_view_step(graph::Builder& builder, graph::CollectionId input, bool collected, MakeViewBuilder make);

template <class View, class T>
graph::StepId add_container_view(const PCollection<T>& input, bool collected = false) {
  return add_view_step(builder_of(input), input.id(), collected,
                       [] { return std::make_unique<ContainerBuilder<T, View>>(); });
}

template <class T>
PCollectionView<T> add_singleton_view(const PCollection<T>& input, std::shared_ptr<const T> fallback) {
  const auto make = [fallback = std::move(fallback)] { return std::make_unique<SingletonBuilder<T>>(fallback); };
  return {input.pipeline(), add_view_step(builder_of(input), input.id(), false, make)};
}

template <template <class, class> class View>
auto keyed_view(std::string_view kind, SourceLine line) {
  return Composite(kind, line, []<class In>(const PCollection<In>& pairs) {
    if constexpr (require_keyed<In>()) {
      using Keyed = View<typename In::Key, typename In::Value>;
      return PCollectionView<Keyed>{pairs.pipeline(), add_container_view<Keyed>(pairs)};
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
    return PCollectionView<std::vector<T>>{input.pipeline(), detail::add_container_view<std::vector<T>>(input)};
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
    return Collected<T>{input.pipeline(), detail::add_container_view<std::vector<T>>(input, true)};
  });
}

}  // namespace millrace
