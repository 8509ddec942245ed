#pragma once

#include <utility>

#include "millrace/base/kv.h"
#include "millrace/transforms/map.h"

namespace millrace {
namespace detail {

struct WithKeysPolicy : MapPolicy {
  static constexpr bool kEmitsResult = false;
  static constexpr bool kForwardsElement = true;
  static constexpr bool kForwardsSubject = true;

  template <class Call>
  using Out = KV<ResultOf<Call>, typename Call::In>;

  template <class Fn, class In>
  static consteval void reject_signature() {
    static_assert(kNever<Fn, In>,
                  "WithKeys: the function must take one element, as (const In&), where In is the input's element type, "
                  "and return its key.");
  }

  template <class Out, class In, class Key>
  static void deliver(In&& element, Key&& key, const stage::Operator& step) {
    // The key may refer into the element, so it is copied first.
    step.outputs().front()->emplace_made<Out>([&] { return Out{std::forward<Key>(key), std::forward<In>(element)}; });
  }
};

struct MapValuesPolicy : MapPolicy {
  static constexpr bool kEmitsResult = false;
  static constexpr bool kForwardsElement = true;

  template <class In>
  static consteval bool check_input() {
    return require_pairs<In>();
  }

  template <class In>
  using Subject = typename In::Value;
  template <class In>
  static Subject<In>& subject(In& pair) {
    return pair.value;
  }

  template <class Call>
  using Out = KV<typename Call::In::Key, ResultOf<Call>>;

  template <class Fn, class In>
  static consteval void reject_signature() {
    static_assert(kNever<Fn, In>,
                  "MapValues: the function must take a pair's value, as (const V&), and return the new one.");
  }

  template <class Out, class In, class Value>
  static void deliver(In&& pair, Value&& value, const stage::Operator& step) {
    step.outputs().front()->emplace_made<Out>(
        [&] { return Out{std::forward<In>(pair).key, std::forward<Value>(value)}; });
  }
};

/// A Map over pairs, whose function `make` builds once their type is known.
template <class Make>
auto map_pairs(std::string_view kind, SourceLine line, Make make) {
  return Composite(kind, line, [make]<class In>(const PCollection<In>& pairs) {
    if constexpr (require_pairs<In>()) return Map(make(std::type_identity<In>{})).expand(pairs);
    else return Rejected{};
  });
}

}  // namespace detail

/// Pairs each element with the key that `fn` returns for it.
template <class Fn>
auto WithKeys(Fn fn, SourceLine line = SourceLine::current()) {
  return detail::elementwise<detail::WithKeysPolicy>("WithKeys", line, std::move(fn));
}

/// Replaces each pair's value by what `fn` returns for it.
template <class Fn>
auto MapValues(Fn fn, SourceLine line = SourceLine::current()) {
  return detail::elementwise<detail::MapValuesPolicy>("MapValues", line, std::move(fn));
}

/// Emits each pair's key.
inline auto Keys(SourceLine line = SourceLine::current()) {
  return detail::map_pairs("Keys", line, []<class In>(std::type_identity<In>) { return &In::key; });
}

/// Emits each pair's value.
inline auto Values(SourceLine line = SourceLine::current()) {
  return detail::map_pairs("Values", line, []<class In>(std::type_identity<In>) {
    return [](In&& pair) -> typename In::Value { return std::move(pair).value; };
  });
}

/// Emits each pair with its key and its value exchanged.
inline auto KvSwap(SourceLine line = SourceLine::current()) {
  return detail::map_pairs("KvSwap", line, []<class In>(std::type_identity<In>) {
    return
        [](In&& pair) { return KV<typename In::Value, typename In::Key>{std::move(pair.value), std::move(pair.key)}; };
  });
}

}  // namespace millrace
