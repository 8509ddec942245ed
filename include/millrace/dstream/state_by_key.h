#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "millrace/dstream/batch_context.h"
#include "millrace/transforms/flatten.h"
#include "millrace/transforms/map.h"
#include "millrace/transforms/pairs.h"
#include "millrace/transforms/sources.h"

// What `DStream::update_state_by_key` and `DStream::map_with_state` are made of.
namespace millrace {

/// The state that keys have when a job first starts: pairs, or a bounded collection of them. A job that resumes from a
/// checkpoint ignores it.
template <class K, class S>
class InitialState {
 public:
  InitialState() = default;
  InitialState(std::initializer_list<KV<K, S>> pairs) : source_(std::vector(pairs)) {}
  InitialState(std::vector<KV<K, S>> pairs) : source_(std::move(pairs)) {}
  InitialState(PCollection<KV<K, S>> pairs) : source_(std::move(pairs)) {}

  /// Empty if none was given.
  std::optional<PCollection<KV<K, S>>> read(const PBegin& pipeline) const {
    if (const auto* pairs = std::get_if<PCollection<KV<K, S>>>(&source_)) {
      if (pairs->is_unbounded()) builder_of(pipeline).refuse("the initial state must be a bounded collection");
      return *pairs;
    }
    const auto& pairs = std::get<std::vector<KV<K, S>>>(source_);
    if (pairs.empty()) return std::nullopt;
    // Not Create, whose checkpoint would refuse a later start with more or fewer pairs.
    return pipeline | Impulse() |
           named("Initial", FlatMap([all = std::make_shared<const std::vector<KV<K, S>>>(pairs)](
                                        const Bytes&) -> const std::vector<KV<K, S>>& { return *all; }));
  }

 private:
  std::variant<std::vector<KV<K, S>>, PCollection<KV<K, S>>> source_;
};

/// The settings of `DStream::map_with_state`.
template <class K, class S>
struct StateOptions {
  InitialState<K, S> initial_state{};

  /// A key that has had no value for this long gets one last call, with none, and loses its state.
  std::optional<Duration> timeout{};
};

/// One key's state, as the function of `map_with_state` has it.
template <class S>
class KeyedState {
 public:
  using Value = S;

  KeyedState(ValueState<S>& cell, bool is_timing_out) : cell_(cell), is_timing_out_(is_timing_out) {}

  bool exists() const { return cell_.has_value(); }

  /// Whether this is the key's last call, which its time-out causes.
  bool is_timing_out() const { return is_timing_out_; }

  /// Throws if there is none.
  const S& get() const {
    if (!exists()) throw std::logic_error("this key has no state; ask exists() first, or use get_or()");
    return cell_.edit();
  }
  S get_or(S otherwise) const { return exists() ? cell_.edit() : std::move(otherwise); }

  /// Throws while it is timing out, since the change would be lost.
  void update(S value) {
    if (is_timing_out_) throw std::logic_error("a state that is timing out cannot be updated");
    cell_.write(std::move(value));
  }
  void remove() { cell_.clear(); }

 private:
  ValueState<S>& cell_;
  bool is_timing_out_;
};

namespace detail {

/// A key's value in some batch, or its initial state.
template <class K, class V, class S>
using StateInput = KV<K, std::variant<V, S>>;

/// Keeps each key's values until their batch is complete, and then gives them to `Rule`.
///
/// Most keys have few values, which stay in `pending`. A hot key's are moved from there in chunks, to a cell that is
/// paged. A batch's values are therefore its chunks, followed by what is still pending.
template <class K, class V, class S, class Rule>
struct BatchStateFn {
  /// What has been moved of one batch.
  struct Moved {
    std::uint64_t chunks = 0;
    std::uint64_t rows = 0;
    std::uint64_t bytes = 0;
  };

  // Each cell knows a batch by its end.
  struct State {
    ValueState<S> value{"value"};
    ValueState<std::map<Timestamp, std::vector<V>>> pending{"pending"};
    ValueState<std::map<Timestamp, Moved>> moved{"moved"};
    MapState<std::pair<Timestamp, std::uint64_t>, std::vector<V>> chunks{"chunks"};
    EventTimerFamily batches{"batches"};
    EventTimer next{"next"};  // This says when to call the rule though no value has come.
  };

  void process(StateInput<K, V, S>&& input, Timestamp time, State& state) {
    if (auto* value = std::get_if<0>(&input.value)) {
      keep(std::move(*value), batch_end(time, slide), state);
    } else if (!state.value.has_value()) {
      state.value.write(std::get<1>(std::move(input.value)));
      schedule(state, batch_end(clock.start(), slide) - slide);
    }
  }

  void keep(V&& value, Timestamp end, State& state) {
    constexpr std::size_t kMostPendingBatches = 4;
    constexpr std::size_t kChunkBytes = std::size_t{16} << 10U;
    constexpr std::size_t kValuesPerMeasurement = 64;
    std::map<Timestamp, std::vector<V>>& pending = state.pending.edit();
    if (pending.size() >= kMostPendingBatches && !pending.contains(end)) move_to_chunk(pending.begin()->first, state);

    std::vector<V>& values = pending[end];
    if (values.empty()) state.batches.set(std::to_string(end.time_since_epoch().count()), end - Duration(1));
    const bool is_large = detail::heap_size(value) > kChunkBytes / kValuesPerMeasurement;
    values.push_back(std::move(value));
    if (!is_large && values.size() % kValuesPerMeasurement != 0) return;
    if (detail::heap_size(values) >= kChunkBytes) move_to_chunk(end, state);
  }

  void move_to_chunk([[maybe_unused]] Timestamp end, [[maybe_unused]] State& state) {
    // A chunk is read back as a copy.
    if constexpr (kFacts<V>.copyable) {
      std::vector<V> values = std::move(state.pending.edit().extract(end).mapped());
      values.shrink_to_fit();
      Moved& moved = state.moved.edit()[end];
      moved.rows += values.size();
      moved.bytes += detail::heap_size(values);
      if (gauge) gauge->raise_to(end, {moved.rows, moved.bytes});
      state.chunks.put({end, moved.chunks++}, std::move(values));
    }
  }

  /// Removes the batch from a cell, and returns what that had of it.
  template <class Contents>
  static Contents take_batch(ValueState<std::map<Timestamp, Contents>>& cell, Timestamp end) {
    if (!cell.has_value()) return {};
    auto batch = cell.edit().extract(end);
    if (cell.edit().empty()) cell.clear();
    return batch ? std::move(batch.mapped()) : Contents();
  }

  void on_timer(const K& key, FiredTimer timer, State& state, Output<typename Rule::Out>& out) {
    const Timestamp end = timer.time + Duration(1);
    std::vector<V> rest = take_batch(state.pending, end);
    const Moved moved = take_batch(state.moved, end);
    // Both timers may be set for one batch, and the first has then done the work.
    state.batches.clear(std::to_string(end.time_since_epoch().count()));

    const auto for_each_chunk = [&](const auto& visit) {
      if constexpr (kFacts<V>.copyable) {
        for (std::uint64_t chunk = 0; chunk < moved.chunks; ++chunk) {
          if (std::optional<std::vector<V>> values = state.chunks.find({end, chunk})) visit(std::move(*values));
          state.chunks.erase({end, chunk});
        }
      }
      visit(std::move(rest));
    };
    rule.apply(key, moved.rows + rest.size(), for_each_chunk, state.value, out);
    schedule(state, end);
  }

  void schedule(State& state, Timestamp last_call) const {
    if (!state.value.has_value() || !rule.patience) return state.next.clear();
    state.next.set(batch_end(clock.unless_skipped(last_call + *rule.patience - Duration(1)), slide) - Duration(1));
  }

  Rule rule;
  BatchClock clock;
  Duration slide;
  std::shared_ptr<BatchGauge> gauge;  ///< It is null unless the rule takes a key's values as one vector.
};

template <class K, class V, class S, class Fn>
struct UpdateRule {
  using Out = KV<K, S>;
  static constexpr bool kTakesVector = true;

  template <class ForEachChunk>
  void apply(const K& key, std::size_t count, const ForEachChunk& for_each_chunk, ValueState<S>& state,
             Output<Out>& out) {
    std::vector<V> values;
    for_each_chunk([&](std::vector<V>&& chunk) {
      if (chunk.size() == count) return values.swap(chunk);
      values.reserve(count);
      for (auto&& value : chunk) values.push_back(std::move(value));
    });
    std::optional<S> next = std::invoke(fn, std::move(values), state.read());
    if (!next) return state.clear();
    out.emit({key, *next});
    state.write(*std::move(next));
  }

  Fn fn;
  std::optional<Duration> patience = Duration(1);  // It is called in every batch.
};

template <class K, class V, class S, class Fn>
struct MapRule {
  using Out = std::remove_cvref_t<std::invoke_result_t<Fn&, const K&, std::optional<V>, KeyedState<S>&>>;
  static constexpr bool kTakesVector = false;

  template <class ForEachChunk>
  void apply(const K& key, std::size_t count, const ForEachChunk& for_each_chunk, ValueState<S>& cell,
             Output<Out>& out) {
    KeyedState<S> state(cell, count == 0);
    for_each_chunk([&](std::vector<V>&& chunk) {
      for (auto&& value : chunk) out.emit(std::invoke(fn, key, std::optional<V>(std::move(value)), state));
    });
    if (count != 0) return;
    out.emit(std::invoke(fn, key, std::optional<V>(), state));
    cell.clear();
  }

  Fn fn;
  std::optional<Duration> patience;
};

/// `Given`, or else the type of state that parameter `Index` of the function holds.
template <class Given, class Fn, std::size_t Index>
auto state_type() {
  using Sig = decltype(deduce_signature<Fn, Rejected>());
  if constexpr (!std::is_void_v<Given>) {
    return std::type_identity<Given>{};
  } else {
    static_assert(Sig::kArity == Index + 1,
                  "update_state_by_key takes a function (const std::vector<V>&, std::optional<S>) -> std::optional<S>, "
                  "and map_with_state one of (const K&, const std::optional<V>&, millrace::KeyedState<S>&). Spell out "
                  "the parameters' types.");
    using Param = std::remove_cvref_t<ParamOf<Sig, Index>>;
    if constexpr (kIsInstanceOf<Param, KeyedState>) return std::type_identity<typename Param::Value>{};
    else return std::type_identity<typename Param::value_type>{};
  }
}

template <class Given, class Fn, std::size_t Index>
using StateType = typename decltype(state_type<Given, Fn, Index>())::type;

template <class K, class V, class S, class Rule>
auto keep_state_by_key(const BatchContext& context, const PCollection<KV<K, V>>& pairs, Duration slide,
                       const InitialState<K, S>& initial_state, const Rule& rule) {
  using Input = StateInput<K, V, S>;
  using Either = typename Input::Value;
  if (rule.patience && *rule.patience <= Duration(0)) builder_of(pairs).refuse("the timeout must be positive");
  const auto global = WindowInto(GlobalWindows())
                          .triggering(DefaultTrigger())
                          .discarding()
                          .with_allowed_lateness(Duration(0))
                          .with_timestamp_combiner(TimestampCombiner::kEndOfWindow);
  // The ticks bring only their watermark, without which a stream that ends would run every batch to come at once.
  PCollectionList<Input> inputs(
      pairs | MapValues([](V value) { return Either(std::in_place_index<0>, std::move(value)); }) | global,
      context.ticks() | ParDo([](std::int64_t, Output<Input>&) {}) | global);
  if (const auto initial = initial_state.read(pairs.pipeline())) {
    inputs.push_back(*initial | MapValues([](S state) { return Either(std::in_place_index<1>, std::move(state)); }) |
                     global);
  }
  std::shared_ptr<BatchGauge> gauge;
  if (Rule::kTakesVector) {
    gauge = context.limits()->add_gauge(builder_of(pairs), slide, "the function needs all of a key's values in a batch",
                                        "use map_with_state");
  }
  return inputs | Flatten() | named("State", ParDo(BatchStateFn<K, V, S, Rule>{rule, context.clock(), slide, gauge})) |
         IntoBatches(slide);
}

}  // namespace detail
}  // namespace millrace
