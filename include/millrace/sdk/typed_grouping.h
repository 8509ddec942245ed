#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "millrace/sdk/pane_contents.h"
#include "millrace/sdk/pcollection.h"
#include "millrace/stage/accumulator_table.h"
#include "millrace/stage/grouping.h"

// The loops of a GroupByKey step. A `Reducer` says what becomes of a key's values: it has the types `Value` and
// `Accumulator`, and the functions that are called here. It emits a key's result either from an accumulator, or
// straight from the key's rows.
namespace millrace::detail {

/// The pair that one of `RowGroups::rows` points at.
template <class K, class V>
KV<K, V>& pair_at(void* row) {
  return *static_cast<KV<K, V>*>(row);
}

template <class K, class Reducer>
class TypedGroupTable final : public stage::GroupTable {
 public:
  explicit TypedGroupTable(Reducer& reducer) : reducer_(reducer) {}

  void add(stage::Values& pairs, std::span<const std::uint32_t> rows, const std::uint64_t* hashes) override {
    const auto all = pairs.as<KV<K, typename Reducer::Value>>();
    for (const std::uint32_t row : rows) table_.prefetch_slot(hashes[row]);
    for (const std::uint32_t row : rows) table_.prefetch_entry(hashes[row]);
    for (const std::uint32_t row : rows) {
      auto& [key, value] = all[row];
      if (auto* entry = table_.find(key, hashes[row])) {
        reducer_.add(entry->value, std::move(value), table_);
      } else {
        table_.insert(std::move(key), reducer_.start(std::move(value)), hashes[row]);
      }
    }
  }

  void clear() override { table_.clear(); }

  bool destroy_some(std::size_t count) override {
    auto& entries = table_.entries();
    for (; count > 0 && !entries.empty(); --count) {
      if constexpr (kGathers<Reducer>) {
        if (auto& values = entries.back().value.resident(); values.size() > 1) {
          values.pop_back();
          continue;
        }
      }
      entries.pop_back();
    }
    return !entries.empty();
  }

  void prefetch() const override {
    table_.prefetch_slot(0);
    __builtin_prefetch(table_.entries().data());
  }

  void prefetch_entry(std::uint64_t hash) const override { table_.prefetch_entry(hash); }

  void prefetch_values([[maybe_unused]] std::uint64_t hash) const override {
    if constexpr (kGathers<Reducer>) {
      const std::uint32_t entry = table_.index().home(hash).entry;
      if (entry == stage::KeyIndex::kVacant) return;
      const auto& values = table_.entries()[entry].value.resident();
      __builtin_prefetch(values.data() + values.size());
    }
  }

  std::size_t bytes() const override { return table_.bytes(); }
  const stage::KeyIndex& index() const override { return table_.index(); }
  std::size_t size() const override { return table_.entries().size(); }
  void* pairs() override { return table_.entries().data(); }

  void encode_key(std::size_t entry, Encoder& out) const override {
    millrace::encode(table_.entries()[entry].key, out);
  }
  std::size_t value_count(std::size_t entry) const override { return Reducer::count(table_.entries()[entry].value); }
  void encode_value(std::size_t entry, std::size_t value, Encoder& out) const override {
    millrace::encode(Reducer::value_at(table_.entries()[entry].value, value), out);
  }

  void emit(stage::Outlet& out) override {
    for (auto& [key, accumulator] : table_.entries()) reducer_.emit(std::move(key), std::move(accumulator), out);
  }

 private:
  Reducer& reducer_;
  stage::AccumulatorTable<K, typename Reducer::Accumulator> table_;
};

template <class K, class Reducer>
class TypedGrouper final : public stage::Grouper {
 public:
  explicit TypedGrouper(Reducer reducer) : reducer_(std::move(reducer)) {}

  std::unique_ptr<stage::GroupTable> make_table() override {
    return std::unique_ptr<stage::GroupTable>(new TypedGroupTable<K, Reducer>(reducer_));
  }

  void emit_groups(const stage::RowGroups& groups, stage::Outlet& out) override {
    std::size_t first = 0;
    for (const std::uint32_t end : groups.ends) {
      reducer_.template emit_rows<K>(groups.rows.subspan(first, end - first), out);
      first = end;
    }
  }

  void emit_stored(std::string_view key, std::string_view values, std::size_t count, stage::Outlet& out) override {
    Decoder in(values);
    emit(key, reducer_.read(in, count), out);
  }

  [[gnu::cold]] void emit_paged(std::string_view key, std::shared_ptr<const stage::EncodedPages> pages,
                                stage::Outlet& out) override {
    emit(key, reducer_.read_paged(std::move(pages)), out);
  }

  void merge_stored(std::string& values, std::size_t count) override {
    Decoder in(values);
    Encoder out;
    Contents(reducer_.read(in, count)).encode(out);
    values = out.bytes();
  }

  void add_to_pane(std::unique_ptr<stage::PaneContents>& contents, stage::Values& pairs, std::size_t row,
                   stage::KeyEntry& entry) override {
    auto& value = pairs.as<KV<K, typename Reducer::Value>>()[row].value;
    if (contents) return typed(contents).add(std::move(value), reducer_, entry);
    contents = std::make_unique<Contents>(reducer_.start(std::move(value)));
  }

  void merge_panes(std::unique_ptr<stage::PaneContents>& into, std::unique_ptr<stage::PaneContents> other,
                   stage::KeyEntry& entry) override {
    // The smaller goes into the larger, so that a session that grows by one element at a time takes linear time.
    if (!into || (other && typed(other).size() > typed(into).size())) into.swap(other);
    if (other) typed(into).merge(typed(other), reducer_, entry);
  }

  void emit_pane(std::string_view key, std::unique_ptr<stage::PaneContents>& contents, bool keep,
                 stage::Outlet& out) override {
    if (!contents) {
      if (auto nothing = reducer_.nothing()) emit(key, std::move(*nothing), out);
    } else if (contents->paged() != nullptr) {
      stage::emit_paged_pane(*this, key, contents, keep, out);
    } else if (!keep) {
      emit(key, std::move(typed(std::exchange(contents, nullptr)).accumulator), out);
    } else if constexpr (kFacts<typename Reducer::Accumulator>.copyable) {
      emit(key, typename Reducer::Accumulator(typed(contents).accumulator), out);
    } else {
      Encoder copy;
      contents->encode(copy);
      emit_stored(key, copy.bytes(), contents->count(), out);
    }
  }

 private:
  using Contents = PaneContentsOf<Reducer>;

  static Contents& typed(const std::unique_ptr<stage::PaneContents>& contents) {
    return static_cast<Contents&>(*contents);
  }

  [[gnu::noinline]] void emit(std::string_view key, typename Reducer::Accumulator&& accumulator, stage::Outlet& out) {
    Decoder in(key);
    reducer_.emit(millrace::decode<K>(in), std::move(accumulator), out);
  }

  Reducer reducer_;
};

template <class K, class Reducer>
class TypedGroupingLogic final : public stage::GroupingLogic {
 public:
  explicit TypedGroupingLogic(Reducer reducer) : reducer_(std::move(reducer)) {}

  const stage::KeyCodec& keys() const override { return keys_; }
  CoderTree value_coder() const override { return coder_tree<typename Reducer::Value>(); }

  std::unique_ptr<stage::PaneContents> decode_contents(
      Decoder& in, std::size_t count, [[maybe_unused]] std::unique_ptr<stage::PagedList> paged) const override {
    if constexpr (kGathers<Reducer>) {
      return std::make_unique<GatheredPane<Reducer>>(Reducer::read_unmerged(in, count), std::move(paged));
    } else {
      return std::make_unique<CombinedPane<Reducer>>(Reducer::read_unmerged(in, count));
    }
  }

  std::unique_ptr<stage::Grouper> make_grouper() const override {
    return std::unique_ptr<stage::Grouper>(new TypedGrouper<K, Reducer>(reducer_));
  }

  bool merges_values() const override { return !kGathers<Reducer>; }

  void encode_value(stage::Values& pairs, std::size_t row, Encoder& out) const override {
    millrace::encode(pairs.as<KV<K, typename Reducer::Value>>()[row].value, out);
  }

 private:
  Reducer reducer_;
  stage::TypedKeyCodec<K, typename Reducer::Value> keys_;
};

/// Refuses a grouping that would lose data or never emit. `parts` follows the name of its transform in a checkpoint.
graph::CollectionId add_grouping_step(graph::Builder& builder, graph::CollectionId input,
                                      std::shared_ptr<const stage::GroupingLogic> logic, const ElementType& output,
                                      std::string parts = "");

/// For a reducer that emits one `Result` for each key.
template <class K, class Reducer>
PCollection<KV<K, typename Reducer::Result>> add_grouping(const PCollection<KV<K, typename Reducer::Value>>& pairs,
                                                          Reducer reducer, std::string parts = "") {
  auto logic = make_shared_as<stage::GroupingLogic, TypedGroupingLogic<K, Reducer>>(std::move(reducer));
  return {pairs.pipeline(), add_grouping_step(builder_of(pairs), pairs.id(), std::move(logic),
                                              element_type<KV<K, typename Reducer::Result>>(), std::move(parts))};
}

}  // namespace millrace::detail
