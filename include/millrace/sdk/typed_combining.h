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

  void add(stage::Values& inputs, std::size_t& row, std::size_t end) override {
    const In* const elements = inputs.as<In>().data();
    std::array<std::uint64_t, kRowsPerChunk> hashes;  // NOLINT(*-member-init): filled before use, in a hot loop.
    while (row < end) {
      const In* const chunk = elements + row;
      const std::size_t count = std::min(kRowsPerChunk, end - row);
      for (std::size_t i = 0; i < count; ++i) table_.prefetch_slot(hashes[i] = hash_value(Keying::key(chunk[i])));
      for (std::size_t i = 0; i < count; ++i) table_.prefetch_entry(hashes[i]);
      for (std::size_t i = 0; i < count; ++i, ++row) add_one(chunk[i], hashes[i]);
    }
  }

  std::size_t size() const override { return table_.entries().size(); }
  std::size_t bytes() const override { return table_.bytes(); }

  void emit(stage::Outlet& out) override {
    for (Pair& pair : table_.entries()) out.emplace<Pair>(std::move(pair));
  }

 private:
  /// Enough to overlap many cache misses, and few enough that what is fetched stays in the first-level cache.
  static constexpr std::size_t kRowsPerChunk = 64;

  void add_one(const In& element, std::uint64_t hash) {
    host_.throw_if_stopped();
    Pair* pair = table_.find(Keying::key(element), hash);
    if (pair == nullptr) pair = &table_.insert(Keying::key(element), fn_.create_accumulator(), hash);
    table_.note_input(Keying::input(element));
    fn_.add_input(pair->value, Keying::input(element));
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
      typename Table::Pair pair{Keying::key(elements[row]), fn_.create_accumulator()};
      fn_.add_input(pair.value, Keying::input(elements[row]));
      out.emplace<typename Table::Pair>(std::move(pair));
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

  Result finish(Value&& accumulator) { return extract_output(fn, accumulator); }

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

  Result finish_paged(const std::shared_ptr<const stage::EncodedPages>& pages) {
    Value total = fn.create_accumulator();
    std::string bytes;
    for (std::size_t page = 0; page < pages->page_count(); ++page) {
      const std::size_t count = pages->read(page, bytes);
      Decoder in(bytes);
      merge_decoded(total, in, count);
    }
    return finish(std::move(total));
  }

  void merge(Value& into, Value& other) {
    if constexpr (requires { fn.merge(into, std::move(other)); }) fn.merge(into, std::move(other));
    else fn.merge(into, other);
  }

  void merge_decoded(Value& into, Decoder& in, std::size_t count) {
    for (; count > 0; --count) {
      Value other = millrace::decode<Value>(in);
      merge(into, other);
    }
  }

  Fn fn;
};

template <class Keying, class In, class Fn>
auto add_combine(const PCollection<In>& input, const Fn& fn) {
  using Pair = typename TypedPartialTable<In, Keying, Fn>::Pair;
  const auto partial = [&] {
    const graph::Builder::Scope scope(builder_of(input), {.name = "Partial"});
    auto logic = std::make_shared<PartialCombineFactory<In, Keying, Fn>>(fn, input.windowing());
    return add_step<Pair>(input.pipeline(), {.inputs = {input.id()}, .logic = std::move(logic)});
  }();
  return add_grouping<typename Pair::Key>(partial, MergeAccumulators<Fn>{fn});
}

}  // namespace millrace::detail
