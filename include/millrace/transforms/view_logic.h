#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "millrace/base/iterable.h"
#include "millrace/stage/view.h"
#include "millrace/transforms/map_view.h"

// How each kind of view is built. A fill takes the elements one by one, and `finish` gives the view. In a refreshed
// view, a later element takes the place of an earlier one that it clashes with. A fill whose layout can go to disk also
// encodes what it holds, and opens what was stored.
namespace millrace::detail {

[[noreturn]] void throw_not_a_singleton(bool is_empty);

template <class T>
struct FillSingleton {
  static constexpr auto kLayout = stage::ViewLayout::kSingleton;

  void add(T&& value, bool refreshed) {
    if (only && !refreshed) throw_not_a_singleton(false);
    only = std::make_shared<T>(std::move(value));
  }
  std::size_t bytes() const { return only ? sizeof(T) + detail::heap_size(*only) : 0; }
  std::shared_ptr<const void> finish() {
    if (!only && !fallback) throw_not_a_singleton(true);
    return only ? only : fallback;
  }

  std::shared_ptr<const T> fallback;
  std::shared_ptr<const T> only{};
};

/// Fills a `ListView`, or the plain vector of `Collect`.
template <class T, class View>
struct FillList {
  static constexpr auto kLayout = std::is_same_v<View, std::vector<T>> ? stage::ViewLayout::kCollected
                                  : HasCoder<T>                        ? stage::ViewLayout::kList
                                                                       : stage::ViewLayout::kWithoutCoder;

  void add(T&& value, bool) {
    heap_bytes += detail::heap_size(value);
    elements.push_back(std::move(value));
  }
  std::size_t bytes() const { return (elements.capacity() * sizeof(T)) + heap_bytes; }
  std::shared_ptr<const void> finish() { return std::make_shared<const View>(std::move(elements)); }

  void encode_all(stage::ViewSink& sink) const {
    for (const T& element : elements) sink.add(element);
  }
  static void encode(const T& element, stage::ViewSink& sink) { sink.add(element); }
  static std::shared_ptr<const void> open(std::shared_ptr<const stage::StoredView> stored) {
    return std::make_shared<const View>(std::move(stored));
  }

  std::vector<T> elements{};
  std::size_t heap_bytes = 0;
};

template <class T>
struct FillIterable {
  static constexpr auto kLayout = HasCoder<T> ? stage::ViewLayout::kList : stage::ViewLayout::kWithoutCoder;

  class Pages final : public Iterable<T>::Pages {
   public:
    explicit Pages(std::shared_ptr<const stage::StoredView> stored) : stored_(std::move(stored)) {}

    std::size_t count() const override { return stored_->values().page_count(); }

    typename Iterable<T>::Page read(std::size_t page) const override {
      std::string bytes;
      const std::size_t size = stored_->values().read(page, bytes).count;
      typename Iterable<T>::Page cells;
      cells.reserve(size);
      for (Decoder in(bytes); cells.size() < size;) cells.push_back({millrace::decode<T>(in)});
      return cells;
    }

   private:
    std::shared_ptr<const stage::StoredView> stored_;
  };

  void add(T&& value, bool) {
    heap_bytes += detail::heap_size(value);
    elements.push_back(std::move(value));
  }
  std::size_t bytes() const { return (elements.resident().capacity() * sizeof(T)) + heap_bytes; }
  std::shared_ptr<const void> finish() { return std::make_shared<const Iterable<T>>(std::move(elements)); }

  void encode_all(stage::ViewSink& sink) const {
    for (const T& element : elements) sink.add(element);
  }
  static void encode(const T& element, stage::ViewSink& sink) { sink.add(element); }
  static std::shared_ptr<const void> open(std::shared_ptr<const stage::StoredView> stored) {
    const std::size_t size = stored->values().size();
    return std::make_shared<const Iterable<T>>(std::make_shared<const Pages>(std::move(stored)), size);
  }

  Iterable<T> elements{};
  std::size_t heap_bytes = 0;
};

/// Fills a `MapView` or a `MultimapView`.
template <class K, class V, class View>
struct FillKeyed {
  using Key = K;
  static constexpr bool kIsMap = std::is_same_v<View, MapView<K, V>>;
  static constexpr auto kLayout = !View::Source::kCanBeStored ? stage::ViewLayout::kWithoutCoder
                                  : kIsMap                    ? stage::ViewLayout::kMap
                                                              : stage::ViewLayout::kMultimap;

  void add(KV<K, V>&& pair, bool refreshed) {
    const std::size_t keys_before = view.size();
    const std::size_t key_bytes = detail::heap_size(pair.key) + (kIsMap ? 0 : kAllocationOverhead);
    // A multimap's vectors are between half full and full.
    heap_bytes += detail::heap_size(pair.value) + (kIsMap ? 0 : sizeof(V) * 3 / 2);
    view.insert(std::move(pair), refreshed);
    if (view.size() != keys_before) heap_bytes += key_bytes;
  }
  void prefetch(const KV<K, V>& pair) const { view.prefetch(pair.key); }
  std::size_t bytes() const { return view.table_bytes() + heap_bytes; }
  std::shared_ptr<const void> finish() { return std::make_shared<const View>(std::move(view)); }

  void encode_all(stage::ViewSink& sink) const {
    for (const auto& [key, mapped] : view) {
      if constexpr (kIsMap) {
        sink.add(key, mapped);
      } else {
        for (const V& value : mapped) sink.add(key, value);
      }
    }
  }
  static void encode(const KV<K, V>& pair, stage::ViewSink& sink) { sink.add(pair.key, pair.value); }
  static std::shared_ptr<const void> open(std::shared_ptr<const stage::StoredView> stored) {
    return std::make_shared<const View>(std::move(stored));
  }

  View view{};
  std::size_t heap_bytes = 0;
};

/// `Row` is the element type or, for a refreshed view, an `Iterable` of it.
template <class Row, bool Refreshed, class MakeFill>
class TypedViewLogic final : public stage::ViewLogic {
  using Fill = std::invoke_result_t<const MakeFill&>;
  static constexpr bool kCanBeStored = stage::can_be_stored(Fill::kLayout);

 public:
  explicit TypedViewLogic(MakeFill make) : make_(std::move(make)) {}

  std::unique_ptr<stage::ViewBuilder> make_builder() const override { return std::make_unique<Builder>(make_); }
  stage::ViewLayout layout() const override { return Fill::kLayout; }
  bool is_refreshed() const override { return Refreshed; }

  void encode(stage::Values& values, std::size_t first, std::size_t end, stage::ViewSink& sink) const override {
    if constexpr (kCanBeStored)
      for_each_element(values, first, end, [&sink](const auto& element) { Fill::encode(element, sink); });
  }

  void refuse_duplicate([[maybe_unused]] std::string_view key) const override {
    if constexpr (Fill::kLayout == stage::ViewLayout::kMap) {
      Decoder in(key);
      throw_duplicate_key(printed(millrace::decode<typename Fill::Key>(in)));
    }
  }

  std::shared_ptr<const void> open([[maybe_unused]] std::shared_ptr<const stage::StoredView> stored) const override {
    if constexpr (kCanBeStored) return Fill::open(std::move(stored));
    else return nullptr;
  }

  void split_pane([[maybe_unused]] stage::Values& panes, [[maybe_unused]] std::size_t row,
                  [[maybe_unused]] const std::function<void(stage::Values&&)>& take) const override {
    if constexpr (Refreshed) {
      const auto pass_on = [&](typename Row::Page cells) {
        stage::Values piece(panes.type());
        piece.reserve(1);
        piece.emplace<Row>(std::move(cells));
        take(std::move(piece));
      };
      Row& pane = panes.as<Row>()[row];
      typename Row::Page held = std::move(pane.resident());
      for (std::size_t page = 0; pane.pages() && page < pane.pages()->count(); ++page) {
        typename Row::Page next = pane.pages()->read(page);
        if (next.empty()) continue;
        held.swap(next);
        if (next.empty()) continue;
        pass_on({});
        pass_on(std::move(next));
      }
      pass_on(std::move(held));
    }
  }

  bool announces_piece([[maybe_unused]] stage::Values& panes, [[maybe_unused]] std::size_t row) const override {
    if constexpr (Refreshed) return panes.as<Row>()[row].empty();
    else return false;
  }

 private:
  template <class Visit>
  static void for_each_element(stage::Values& values, std::size_t first, std::size_t end, const Visit& visit) {
    for (Row& row : values.as<Row>().subspan(first, end - first)) {
      if constexpr (Refreshed) {
        for (auto& cell : row.resident()) visit(cell.value);
      } else {
        visit(row);
      }
    }
  }

  class Builder final : public stage::ViewBuilder {
   public:
    explicit Builder(const MakeFill& make) : fill_(make()) {}

    void add(stage::Values& values, std::size_t first, std::size_t end) override {
      // A large map is not in the cache, so the loads for a few rows are started together.
      constexpr std::size_t kRowsAtOnce = 32;
      for (; first < end; first += kRowsAtOnce) {
        const std::size_t last = std::min(first + kRowsAtOnce, end);
        if constexpr (requires { &Fill::prefetch; })
          for_each_element(values, first, last, [this](const auto& element) { fill_.prefetch(element); });
        for_each_element(values, first, last, [this](auto& element) {
          fill_.add(std::move(element), Refreshed);
          ++size_;
        });
      }
    }
    std::shared_ptr<const void> finish() override { return fill_.finish(); }

    std::size_t size() const override { return size_; }
    std::size_t bytes() const override { return fill_.bytes(); }

    void encode([[maybe_unused]] stage::ViewSink& sink) const override {
      if constexpr (kCanBeStored) fill_.encode_all(sink);
    }

   private:
    Fill fill_;
    std::size_t size_ = 0;
  };

  MakeFill make_;
};

}  // namespace millrace::detail
