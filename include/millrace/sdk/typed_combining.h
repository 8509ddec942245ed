#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "millrace/coders/local_hash.h"
#include "millrace/sdk/typed_grouping.h"
#include "millrace/stage/partial_combine.h"

// The loops of a combine: a partial one on each worker, then a GroupByKey that merges the accumulators.
namespace millrace::detail {

template <class Fn>
using AccumulatorOf = decltype(std::declval<Fn&>().create_accumulator());

template <class Fn>
decltype(auto) extract_output(Fn& fn, AccumulatorOf<Fn>& accumulator) {
  if constexpr (requires { fn.extract_output(std::move(accumulator)); })
    return fn.extract_output(std::move(accumulator));
  else return fn.extract_output(accumulator);
}

template <class Fn>
void merge_accumulators(Fn& fn, AccumulatorOf<Fn>& into, AccumulatorOf<Fn>& other) {
  if constexpr (requires { fn.merge(into, std::move(other)); }) fn.merge(into, std::move(other));
  else fn.merge(into, other);
}

template <class Fn>
using CombinedOf =
    std::remove_cvref_t<decltype(extract_output(std::declval<Fn&>(), std::declval<AccumulatorOf<Fn>&>()))>;

// How an element divides into a key and an input to combine. Doing this in the combine itself saves building pairs.
struct ByKey {
  static const auto& key(const auto& pair) { return pair.key; }
  static const auto& input(const auto& pair) { return pair.value; }
};

struct ByElement {
  static const auto& key(const auto& element) { return element; }
  static Unit input(const auto&) { return {}; }
};

struct AllTogether {
  static Unit key(const auto&) { return {}; }
  static const auto& input(const auto& element) { return element; }
};

template <class In, class Keying>
using KeyOf = std::remove_cvref_t<decltype(Keying::key(std::declval<const In&>()))>;

template <class In, class Keying>
using InputOf = std::remove_cvref_t<decltype(Keying::input(std::declval<const In&>()))>;

template <class In, class Keying, class Fn>
class TypedPartialTable final : public stage::PartialTable {
 public:
  using Pair = KV<KeyOf<In, Keying>, AccumulatorOf<Fn>>;

  TypedPartialTable(Fn& fn, const stage::Host& host) : fn_(fn), host_(host) {}

  void add(stage::Values& inputs, std::size_t& row, std::size_t end, std::uint32_t* entries) override {
    const In* const elements = inputs.as<In>().data();
    if constexpr (std::is_same_v<typename Pair::Key, Unit>) {
      if (entries != nullptr) std::fill_n(entries, end - row, 0);
      Pair& only = entry_of(Unit{}, local_hash(Unit{}));
      for (std::size_t at = row; at < end; row = ++at) add_input(only, elements[at]);
    } else {
      std::array<std::uint32_t, kRowsPerChunk> own_numbers;  // NOLINT(*-member-init): filled before use, in a hot loop.
      while (row < end) {
        const In* const chunk = elements + row;
        const std::size_t count = std::min(kRowsPerChunk, end - row);
        std::uint32_t* const numbers =
            entries != nullptr ? std::exchange(entries, entries + count) : own_numbers.data();
        number_keys(chunk, count, numbers);
        Pair* const pairs = table_.entries().data();
        for (std::size_t i = 0; i < count; ++i, ++row) add_input(pairs[numbers[i]], chunk[i]);
      }
    }
  }

  void clear() override { table_.clear(); }
  void reserve(std::size_t keys) override {
    table_.reserve(keys);
    table_.keep_sparse(keys);
  }
  std::size_t size() const override { return table_.entries().size(); }
  std::size_t bytes() const override { return table_.bytes(); }

  void emit(std::size_t first, std::size_t end, stage::Outlet& out) override {
    for (; first < end; ++first) out.emplace<Pair>(std::move(table_.entries()[first]));
  }

  void emit_copies(stage::Outlet& out) const override {
    if constexpr (kFacts<Pair>.copyable) {
      for (const Pair& pair : table_.entries()) out.emplace<Pair>(pair);
    }
  }

  void merge_copies(const stage::PartialTable& other) override {
    if constexpr (kFacts<Pair>.copyable) {
      for (const Pair& pair : static_cast<const TypedPartialTable&>(other).table_.entries()) {
        AccumulatorOf<Fn> copy = pair.value;
        merge_accumulators(fn_, entry_of(pair.key, local_hash(pair.key)).value, copy);
      }
    }
  }

 private:
  /// Enough to overlap many cache misses, and few enough that what is fetched stays in the first-level cache.
  static constexpr std::size_t kRowsPerChunk = 64;

  /// A table up to this size stays in the second-level cache, so fetching ahead only costs.
  static constexpr std::size_t kCachedBytes = std::size_t{256} << 10U;

  /// Finds or makes each element's entry. Each pass starts the loads of the next.
  void number_keys(const In* elements, std::size_t count, std::uint32_t* numbers) {
    std::array<std::uint64_t, kRowsPerChunk> hashes;  // NOLINT(*-member-init): filled before use, in a hot loop.
    for (std::size_t i = 0; i < count; ++i) hashes[i] = local_hash(Keying::key(elements[i]));
    if (table_.bytes() > kCachedBytes) {
      for (std::size_t i = 0; i < count; ++i) table_.prefetch_slot(hashes[i]);
      for (std::size_t i = 0; i < count; ++i) table_.prefetch_entry(hashes[i]);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const Pair& pair = entry_of(Keying::key(elements[i]), hashes[i]);
      prefetch_owned(pair.value);
      numbers[i] = static_cast<std::uint32_t>(&pair - table_.entries().data());
    }
  }

  Pair& entry_of(const typename Pair::Key& key, std::uint64_t hash) {
    Pair* const pair = table_.find(key, hash);
    return pair != nullptr ? *pair : add_entry(key, hash);
  }

  [[gnu::noinline]] Pair& add_entry(const typename Pair::Key& key, std::uint64_t hash) {
    table_.keep_sparse(size());
    return table_.insert(key, fn_.create_accumulator(), hash);
  }

  void add_input(Pair& pair, const In& element) {
    host_.throw_if_stopped();
    table_.note_input(Keying::input(element));
    fn_.add_input(pair.value, Keying::input(element));
  }

  Fn& fn_;
  const stage::Host& host_;
  stage::AccumulatorTable<typename Pair::Key, typename Pair::Value> table_;
};

template <class In, class Keying, class Fn>
class TypedPartialCombiner final : public stage::PartialCombiner {
 public:
  using Table = TypedPartialTable<In, Keying, Fn>;

  explicit TypedPartialCombiner(Fn fn) : fn_(std::move(fn)) {}

  std::unique_ptr<stage::PartialTable> make_table(const stage::Host& host) override {
    return std::make_unique<Table>(fn_, host);
  }

  void pass_through(stage::Values& inputs, std::size_t& row, std::size_t end, stage::Outlet& out) override {
    for (const In* const elements = inputs.as<In>().data(); row < end; ++row) {
      AccumulatorOf<Fn> accumulator = fn_.create_accumulator();
      fn_.add_input(accumulator, Keying::input(elements[row]));
      using Pair = typename Table::Pair;
      out.emplace_made<Pair>([&] { return Pair{Keying::key(elements[row]), std::move(accumulator)}; });
    }
  }

 private:
  Fn fn_;
};

template <class In, class Keying, class Fn>
class PartialCombineFactory final : public stage::OperatorFactory {
 public:
  PartialCombineFactory(Fn fn, graph::Windowing windowing) : fn_(std::move(fn)), windowing_(std::move(windowing)) {}

  std::unique_ptr<stage::Operator> create(stage::StepContext context) const override {
    return stage::make_partial_combine(std::move(context), std::make_unique<TypedPartialCombiner<In, Keying, Fn>>(fn_),
                                       windowing_);
  }

  bool can_assign_windows(const stage::Limits& limits) const override {
    return stage::combines_by_slices(windowing_, kFacts<KV<KeyOf<In, Keying>, AccumulatorOf<Fn>>>.copyable, limits);
  }

 private:
  Fn fn_;
  graph::Windowing windowing_;
};

/// The reducer whose values are accumulators.
template <class Fn>
struct MergeAccumulators {
  using Value = AccumulatorOf<Fn>;
  using Accumulator = Value;
  using Result = CombinedOf<Fn>;

  static Value start(Value&& value) { return std::move(value); }

  template <class Table>
  void add(Value& into, Value&& value, Table& table) {
    table.note_input(value);
    merge(into, value);
  }

  static std::size_t count(const Value&) { return 1; }
  static const Value& value_at(const Value& accumulator, std::size_t) { return accumulator; }

  template <class K>
  void emit(K&& key, Value&& accumulator, stage::Outlet& out) {
    out.emplace_made<KV<K, Result>>(
        [&] { return KV<K, Result>{std::forward<K>(key), extract_output(fn, accumulator)}; });
  }

  template <class K>
  void emit_rows(std::span<void*> rows, stage::Outlet& out) {
    auto& [key, total] = pair_at<K, Value>(rows.front());
    for (void* row : rows.subspan(1)) merge(total, pair_at<K, Value>(row).value);
    emit(std::move(key), std::move(total), out);
  }

  /// For a pane with no elements.
  std::optional<Value> nothing() {
    if constexpr (requires { Fn::kNeedsInput; }) return std::nullopt;
    else return fn.create_accumulator();
  }

  /// What `count` and `value_at` gave.
  static Value read_unmerged(Decoder& in, std::size_t) { return millrace::decode<Value>(in); }

  Value read(Decoder& in, std::size_t count) {
    Value total = millrace::decode<Value>(in);
    merge_decoded(total, in, count - 1);
    return total;
  }

  Value read_paged(const std::shared_ptr<const stage::EncodedPages>& pages) {
    Value total = fn.create_accumulator();
    std::string bytes;
    for (std::size_t page = 0; page < pages->page_count(); ++page) {
      const std::size_t count = pages->read(page, bytes);
      Decoder in(bytes);
      merge_decoded(total, in, count);
    }
    return total;
  }

  void merge(Value& into, Value& other) { merge_accumulators(fn, into, other); }

  void merge_decoded(Value& into, Decoder& in, std::size_t count) {
    for (; count > 0; --count) {
      Value other = millrace::decode<Value>(in);
      merge(into, other);
    }
  }

  Fn fn;
};

/// A CombineFn that is made of others names them in a member `parts`, so that a checkpoint of other parts is refused
/// even if their types are the same.
struct CombinerParts {
  std::string names;
};

template <class Fn>
std::string names_of_parts([[maybe_unused]] const Fn& fn) {
  if constexpr (requires { requires std::is_same_v<decltype(fn.parts), CombinerParts>; }) return fn.parts.names;
  else return "";
}

template <class Keying, class In, class Fn>
[[gnu::cold]] auto add_combine(const PCollection<In>& input, const Fn& fn) {
  using Pair = typename TypedPartialTable<In, Keying, Fn>::Pair;
  const auto partial = [&] {
    const graph::Builder::Scope scope(builder_of(input), {.name = "Partial"});
    graph::ParDo par_do{
        .factory = make_shared_as<stage::OperatorFactory, PartialCombineFactory<In, Keying, Fn>>(fn, input.windowing()),
        .traits = {.uses_bundles = true}};
    return add_step<Pair>(input.pipeline(), {.operation = std::move(par_do), .inputs = {input.id()}});
  }();
  return add_grouping<typename Pair::Key>(partial, MergeAccumulators<Fn>{fn}, names_of_parts(fn));
}

}  // namespace millrace::detail
