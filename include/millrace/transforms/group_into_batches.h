#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "millrace/transforms/par_do.h"

namespace millrace {
namespace detail {

template <class K, class V>
struct GroupIntoBatchesFn {
  using Batches = Output<KV<K, std::vector<V>>>;

  struct State {
    BagState<V> batch{"batch"};
    ProcessingTimer overdue{"overdue"};
  };

  void process(KV<K, V>&& pair, State& state, Batches& out) const {
    if (longest_wait && state.batch.empty()) state.overdue.set_after(*longest_wait);
    state.batch.add(std::move(pair.value));
    if (state.batch.size() >= size) on_window_expiration(pair.key, state, out);
  }

  static void on_timer(const K& key, State& state, Batches& out) { on_window_expiration(key, state, out); }

  static void on_window_expiration(const K& key, State& state, Batches& out) {
    state.overdue.clear();
    if (!state.batch.empty()) out.emit({key, state.batch.take()});
  }

  std::size_t size;
  std::optional<Duration> longest_wait;
};

}  // namespace detail

/// Gathers each key's values in a window into vectors of `size`. A shorter one is emitted when the window expires or,
/// if `longest_wait` is given, when its first value has waited that long.
inline auto GroupIntoBatches(std::size_t size, std::optional<Duration> longest_wait = {},
                             SourceLine line = SourceLine::current()) {
  return detail::Composite("GroupIntoBatches", line, [=]<class In>(const PCollection<In>& pairs) {
    if constexpr (detail::require_groupable<In>()) {
      if (size == 0) builder_of(pairs).refuse("the size of a batch must be at least 1");
      return ParDo(detail::GroupIntoBatchesFn<typename In::Key, typename In::Value>{size, longest_wait}).expand(pairs);
    } else {
      return detail::Rejected{};
    }
  });
}

}  // namespace millrace
