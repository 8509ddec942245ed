#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "millrace/transforms/par_do.h"
#include "millrace/transforms/time_grain.h"

namespace millrace {
namespace detail {

template <class K, class V>
struct GroupIntoBatchesFn {
  using Batches = Output<KV<K, std::vector<V>>>;

  /// A key has one batch open or, if later steps go by time, one for each slice of time. The start of a slice is the
  /// tag of its timers.
  struct State {
    BagState<V> batch{"batch"};
    ProcessingTimer overdue{"overdue"};
    ValueState<std::map<Timestamp, std::vector<V>>> slices{"slices"};
    EventTimerFamily slice_ended{"slice_ended"};
    ProcessingTimerFamily slice_overdue{"slice_overdue"};
  };

  void process(KV<K, V>&& pair, Timestamp time, State& state, Batches& out) const {
    if (grain.length() != Duration(0)) return add_to_slice(std::move(pair), floor_to(time, grain.length()), state, out);
    if (longest_wait && state.batch.empty()) state.overdue.set_after(*longest_wait);
    state.batch.add(std::move(pair.value));
    if (state.batch.size() >= size) on_window_expiration(pair.key, state, out);
  }

  static void on_timer(const K& key, FiredTimer timer, State& state, Batches& out) {
    if (timer.is(state.overdue)) return on_window_expiration(key, state, out);
    emit_slice(key, Timestamp(Duration(std::stoll(std::string(timer.tag)))), state, out);
  }

  /// No slice is open by then, since its timer has fired.
  static void on_window_expiration(const K& key, State& state, Batches& out) {
    state.overdue.clear();
    if (!state.batch.empty()) out.emit({key, state.batch.take()});
  }

  void add_to_slice(KV<K, V>&& pair, Timestamp start, State& state, Batches& out) const {
    std::vector<V>& values = state.slices.edit()[start];
    if (values.empty()) {
      state.slice_ended.set(tag_of(start), start + grain.length() - Duration(1));
      if (longest_wait) state.slice_overdue.set_after(tag_of(start), *longest_wait);
    }
    values.push_back(std::move(pair.value));
    if (values.size() >= size) emit_slice(pair.key, start, state, out);
  }

  /// The present element's time lies in the slice, and so does the output time of either timer.
  static void emit_slice(const K& key, Timestamp start, State& state, Batches& out) {
    auto slice = state.slices.edit().extract(start);
    if (state.slices.edit().empty()) state.slices.clear();
    state.slice_ended.clear(tag_of(start));
    state.slice_overdue.clear(tag_of(start));
    if (slice) out.emit({key, std::move(slice.mapped())});
  }

  static std::string tag_of(Timestamp start) { return std::to_string(start.time_since_epoch().count()); }

  std::size_t size;
  std::optional<Duration> longest_wait;
  TimeGrain grain;
};

}  // namespace detail

/// Gathers each key's values in a window into vectors of `size`. A shorter one is emitted when the window expires or,
/// if `longest_wait` is given, when its first value has waited that long. A vector never mixes times that a later step,
/// such as a `WindowInto`, would tell apart, so it is also emitted when the watermark passes those.
inline auto GroupIntoBatches(std::size_t size, std::optional<Duration> longest_wait = {},
                             SourceLine line = SourceLine::current()) {
  return detail::Composite("GroupIntoBatches", line, [=]<class In>(const PCollection<In>& pairs) {
    if constexpr (detail::require_groupable<In>()) {
      if (size == 0) builder_of(pairs).refuse("the size of a batch must be at least 1");
      using Fn = detail::GroupIntoBatchesFn<typename In::Key, typename In::Value>;
      return ParDo(Fn{size, longest_wait, detail::TimeGrain::after_next_step(builder_of(pairs))}).expand(pairs);
    } else {
      return detail::Rejected{};
    }
  });
}

}  // namespace millrace
