#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "millrace/sdk/pcollection.h"
#include "millrace/stage/accumulator_table.h"
#include "millrace/stage/grouping.h"

// The loops of a GroupByKey step. A `Reducer` says what becomes of a key's values: it has the types `Value`,
// `Accumulator` and `Result`, and the functions that are called here.
namespace millrace::detail {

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

  std::size_t bytes() const override { return table_.bytes(); }
  const stage::KeyIndex& index() const override { return table_.index(); }

  void encode_key(std::size_t entry, Encoder& out) const override {
    millrace::encode(table_.entries()[entry].key, out);
  }
  std::size_t value_count(std::size_t entry) const override { return Reducer::count(table_.entries()[entry].value); }
  void encode_value(std::size_t entry, std::size_t value, Encoder& out) const override {
    millrace::encode(Reducer::value_at(table_.entries()[entry].value, value), out);
  }

  void emit(stage::Outlet& out) override {
    using Pair = KV<K, typename Reducer::Result>;
    for (auto& [key, accumulator] : table_.entries()) {
      out.emplace<Pair>(Pair{std::move(key), reducer_.finish(std::move(accumulator))});
    }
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
    return std::make_unique<TypedGroupTable<K, Reducer>>(reducer_);
  }

  void emit_stored(std::string_view key, std::string_view values, std::size_t count, stage::Outlet& out) override {
    emit(key, reducer_.finish_stored(values, count), out);
  }

  void emit_paged(std::string_view key, std::shared_ptr<const stage::EncodedPages> pages, stage::Outlet& out) override {
    emit(key, reducer_.finish_paged(std::move(pages)), out);
  }

 private:
  static void emit(std::string_view key, typename Reducer::Result result, stage::Outlet& out) {
    using Pair = KV<K, typename Reducer::Result>;
    Decoder in(key);
    out.emplace<Pair>(Pair{millrace::decode<K>(in), std::move(result)});
  }

  Reducer reducer_;
};

template <class K, class Reducer>
class TypedGroupingLogic final : public stage::GroupingLogic {
 public:
  explicit TypedGroupingLogic(Reducer reducer) : reducer_(std::move(reducer)) {}

  void hash_keys(stage::Values& pairs, std::uint64_t* hashes) const override {
    for (const auto& pair : pairs.as<KV<K, typename Reducer::Value>>()) *hashes++ = hash_value(pair.key);
  }

  std::unique_ptr<stage::Grouper> make_grouper() const override {
    return std::make_unique<TypedGrouper<K, Reducer>>(reducer_);
  }

  bool merges_values() const override { return std::is_same_v<typename Reducer::Value, typename Reducer::Accumulator>; }

  std::size_t encode_pair(stage::Values& pairs, std::size_t row, Encoder& out) const override {
    const auto& pair = pairs.as<KV<K, typename Reducer::Value>>()[row];
    millrace::encode(pair.key, out);
    const std::size_t key_size = out.size();
    millrace::encode(pair.value, out);
    return key_size;
  }

 private:
  Reducer reducer_;
};

template <class K, class Reducer>
PCollection<KV<K, typename Reducer::Result>> add_grouping(const PCollection<KV<K, typename Reducer::Value>>& pairs,
                                                          Reducer reducer) {
  return add_step<KV<K, typename Reducer::Result>>(
      pairs.pipeline(), {.kind = graph::StepKind::kGroupByKey,
                         .inputs = {pairs.id()},
                         .logic = std::make_shared<TypedGroupingLogic<K, Reducer>>(std::move(reducer))});
}

}  // namespace millrace::detail
