#pragma once

#include <type_traits>
#include <utility>

#include "millrace/transforms/statistics.h"

namespace millrace {

/// A value with its timestamp, as `Reify::timestamps` gives it.
template <class T>
struct Timestamped {
  T value;
  Timestamp time;
};

/// A value with its timestamp, window and pane, as `Reify::windows` gives it.
template <class T>
struct Windowed {
  T value;
  Timestamp time;
  Window window;
  Pane pane;
};

namespace detail {

struct WithTimestampsPolicy : ForwardingPolicy {
  template <class Fn, class In>
  static consteval void reject_signature() {
    static_assert(
        kNever<Fn, In>,
        "WithTimestamps: the function must take one element, as (const In&), and return a millrace::Timestamp. "
        "Round a finer time with std::chrono::floor<millrace::Duration>.");
  }

  template <class Call>
  static consteval bool check_result() {
    constexpr bool kFits = std::is_convertible_v<typename Call::Sig::Result, Timestamp>;
    if constexpr (!kFits) reject_signature<typename Call::Fn, typename Call::In>();
    return kFits;
  }

  template <class Out, class In>
  static void deliver(In&& element, Timestamp time, const stage::Operator& step) {
    Output<Out>(*step.outputs().front()).emit_at(time, std::forward<In>(element));
  }
};

template <class T>
Timestamped<T> with_time(T value, Timestamp time) {
  return {std::move(value), time};
}

struct ByTime {
  bool operator()(const auto& a, const auto& b) const { return a.time < b.time; }
};

}  // namespace detail

/// Gives each element the timestamp that `fn` returns for it. That must not be earlier than the one it has, by more
/// than `with_allowed_skew` allows; an element that moves back may become late.
template <class Fn>
auto WithTimestamps(Fn fn, SourceLine line = SourceLine::current()) {
  return detail::elementwise<detail::WithTimestampsPolicy>("WithTimestamps", line, std::move(fn));
}

/// Makes what the model attaches to an element part of its value.
struct Reify {
  /// Emits each element as a `Timestamped`.
  static auto timestamps(SourceLine line = SourceLine::current()) {
    return detail::Composite(
        "Reify", line, []<class T>(const PCollection<T>& input) { return Map(detail::with_time<T>).expand(input); });
  }

  /// Emits each element as a `Windowed`.
  static auto windows(SourceLine line = SourceLine::current()) {
    return detail::Composite("Reify", line, []<class T>(const PCollection<T>& input) {
      return Map([](T value, Timestamp time, const Window& window, Pane pane) {
               return Windowed<T>{std::move(value), time, window, pane};
             })
          .expand(input);
    });
  }
};

/// Finds the element with the latest timestamp, or any one of several that tie. There is none for empty input.
struct Latest {
  static auto globally(SourceLine line = SourceLine::current()) {
    return detail::Composite("Latest", line, []<class T>(const PCollection<T>& input) {
      return input | Reify::timestamps() | Max::globally(detail::ByTime{}) | Map(&Timestamped<T>::value);
    });
  }

  static auto per_key(SourceLine line = SourceLine::current()) {
    return detail::Composite("Latest", line, []<class K, class V>(const PCollection<KV<K, V>>& pairs) {
      return pairs | named("Reify", MapValues(detail::with_time<V>)) | Max::per_key(detail::ByTime{}) |
             MapValues(&Timestamped<V>::value);
    });
  }
};

}  // namespace millrace
