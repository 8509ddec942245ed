#pragma once

#include <utility>

#include "millrace/transforms/pairs.h"

namespace millrace {
namespace detail {

template <class K, class T, TimeDomain Domain>
struct DeduplicateFn {
  struct State {
    ValueState<Unit> seen{"seen"};
    Timer<Domain> forget{"forget"};
  };

  void process(KV<K, T>&& pair, const Window& window, State& state, Output<KV<K, T>>& out) const {
    if (state.seen.has_value()) return;
    state.seen.write({});
    // It emits nothing, so it need not hold the watermark.
    state.forget.set_after(within, window.max_timestamp());
    out.emit(std::move(pair));
  }

  static void on_timer(const K&, State& state) { state.seen.clear(); }

  Duration within;
};

template <class K, class T>
PCollection<KV<K, T>> first_of_each_key(const PCollection<KV<K, T>>& pairs, Duration within, TimeDomain domain) {
  if (domain == TimeDomain::kEventTime)
    return pairs | named("Seen", ParDo(DeduplicateFn<K, T, TimeDomain::kEventTime>{within}));
  return pairs | named("Seen", ParDo(DeduplicateFn<K, T, TimeDomain::kProcessingTime>{within}));
}

}  // namespace detail

/// Drops an element if its like came in the same window no more than `within` before. Unlike `Distinct`, it emits at
/// once, and its state does not grow without end.
struct Deduplicate {
  static auto values(Duration within, TimeDomain domain = TimeDomain::kProcessingTime,
                     SourceLine line = SourceLine::current()) {
    return detail::Composite("Deduplicate", line, [=]<class T>(const PCollection<T>& input) {
      if constexpr (detail::require_key<T>()) {
        return detail::first_of_each_key(input | Map([](T value) { return KV<T, Unit>{std::move(value), {}}; }), within,
                                         domain) |
               Keys();
      } else {
        return detail::Rejected{};
      }
    });
  }

  /// Elements are alike if `id_of` gives the same for them.
  template <class Fn>
  static auto by(Fn id_of, Duration within, TimeDomain domain = TimeDomain::kProcessingTime,
                 SourceLine line = SourceLine::current()) {
    return detail::Composite("Deduplicate", line, [=]<class T>(const PCollection<T>& input) {
      return detail::first_of_each_key(input | WithKeys(id_of), within, domain) | Values();
    });
  }
};

}  // namespace millrace
