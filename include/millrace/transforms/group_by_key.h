#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "millrace/base/iterable.h"
#include "millrace/sdk/typed_grouping.h"

namespace millrace {
namespace detail {

template <class V>
typename Iterable<V>::Page decode_page(Decoder& in, std::size_t count) {
  typename Iterable<V>::Page page;
  page.reserve(count);
  while (page.size() < count) page.push_back({millrace::decode<V>(in)});
  return page;
}

template <class V>
class DecodingPages final : public Iterable<V>::Pages {
 public:
  explicit DecodingPages(std::shared_ptr<const stage::EncodedPages> pages) : pages_(std::move(pages)) {}

  std::size_t count() const override { return pages_->page_count(); }
  typename Iterable<V>::Page read(std::size_t page) const override {
    std::string bytes;
    const std::size_t count = pages_->read(page, bytes);
    Decoder in(bytes);
    return decode_page<V>(in, count);
  }

 private:
  std::shared_ptr<const stage::EncodedPages> pages_;
};

/// Emits a key with a value that `fill` sets. If it can, it gives `fill` one that was emitted earlier, so that a group
/// needs no allocation of its own.
template <class Value, class K, class Fill>
void emit_recycled(K&& key, stage::Outlet& out, const Fill& fill) {
  using Pair = KV<K, Value>;
  if constexpr (std::is_default_constructible_v<K> && std::is_move_assignable_v<K>) {
    out.refill<Pair>([&](Pair& pair) {
      pair.key = std::forward<K>(key);
      fill(pair.value);
    });
  } else {
    Pair pair{std::forward<K>(key), Value()};
    fill(pair.value);
    out.emplace<Pair>(std::move(pair));
  }
}

/// The reducer that keeps every value.
template <class V>
struct Gather {
  using Value = V;
  using Accumulator = Iterable<V>;
  using Result = Iterable<V>;

  static Iterable<V> start(V&& value) {
    Iterable<V> values;
    values.push_back(std::move(value));
    return values;
  }

  template <class Table>
  static void add(Iterable<V>& values, V&& value, Table& table) {
    auto& cells = values.resident();
    const std::size_t capacity = cells.capacity();
    values.push_back(std::move(value));
    table.note_growth(((cells.capacity() - capacity) * sizeof cells[0]) + heap_size(cells.back().value));
  }

  static std::size_t count(const Iterable<V>& values) { return values.resident().size(); }
  static const V& value_at(const Iterable<V>& values, std::size_t index) { return values.resident()[index].value; }

  static void merge(Iterable<V>& into, Iterable<V>& other) {
    for (auto& cell : other.resident()) into.resident().push_back(std::move(cell));
  }

  static std::optional<Iterable<V>> nothing() { return Iterable<V>(); }
  static Iterable<V> read(Decoder& in, std::size_t count) { return Iterable<V>(decode_page<V>(in, count)); }
  static Iterable<V> read_unmerged(Decoder& in, std::size_t count) { return read(in, count); }

  static Iterable<V> read_paged(std::shared_ptr<const stage::EncodedPages> pages) {
    const std::size_t size = pages->value_count();
    return {make_shared_as<typename Iterable<V>::Pages, DecodingPages<V>>(std::move(pages)), size};
  }

  template <class K>
  static void emit(K&& key, Iterable<V>&& values, stage::Outlet& out) {
    using Pair = KV<K, Iterable<V>>;
    out.emplace_made<Pair>([&] { return Pair{std::forward<K>(key), std::move(values)}; });
  }

  template <class K>
  static void emit_rows(std::span<void*> rows, stage::Outlet& out) {
    emit_recycled<Iterable<V>>(std::move(pair_at<K, V>(rows.front()).key), out, [rows](Iterable<V>& values) {
      values.clear();
      values.resident().reserve(rows.size());
      for (void* row : rows) values.push_back(std::move(pair_at<K, V>(row).value));
    });
  }
};

}  // namespace detail

/// Turns `KV<K, V>` into one `KV<K, Iterable<V>>` for each key and window. To aggregate, prefer `Combine`, which moves
/// far less data.
class GroupByKey : public LibraryTransform {
 public:
  explicit GroupByKey(SourceLine line = SourceLine::current()) : LibraryTransform("GroupByKey", line) {}

  template <class In>
  static auto expand(const PCollection<In>& pairs) {
    if constexpr (detail::require_groupable<In>()) {
      return detail::add_grouping<typename In::Key>(pairs, detail::Gather<typename In::Value>{});
    } else {
      return detail::Rejected{};
    }
  }
};

}  // namespace millrace
